/** A query's text with checks put in, and the way back from a place in it to one in the original. */
export class SplicedText {
  readonly text: string;
  private readonly pieces: { readonly text: string; readonly isOurs: boolean }[] = [];

  constructor(original: string, inserts: readonly { readonly at: number; readonly sql: string }[]) {
    let from = 0;
    for (const { at, sql } of inserts) {
      this.pieces.push(
        { text: original.slice(from, at), isOurs: false },
        { text: sql, isOurs: true },
      );
      from = at;
    }
    this.pieces.push({ text: original.slice(from), isOurs: false });
    this.text = this.pieces.map(({ text }) => text).join('');
  }

  /** The server counts characters, from 1. */
  originalPosition(position: number): number {
    let passed = 0;
    let ours = 0;
    for (const { text, isOurs } of this.pieces) {
      const { length } = Array.from(text);
      if ((passed += length) >= position) break;
      if (isOurs) ours += length;
    }
    return position - ours;
  }
}
