type Attributes = Record<string, string | number>;

export const INK = '#1f2328';
export const MUTED = '#6e7781';

export function element(name: string, attributes: Attributes, content: string = ''): string {
  const list = Object.entries(attributes).map(
    ([key, value]) => ` ${key}="${typeof value === 'number' ? round(value) : escape(value)}"`,
  );
  return `<${name}${list.join('')}${content ? `>${content}</${name}>` : '/>'}`;
}

export function text(x: number, y: number, words: string, attributes: Attributes = {}): string {
  return element('text', { x, y, fill: INK, ...attributes }, escape(words));
}

export function box(x: number, y: number, width: number, height: number, look: Attributes): string {
  return element('rect', { x, y, width, height, ...look });
}

export function round(value: number): number {
  return Number(value.toFixed(2));
}

function escape(words: string): string {
  return words.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}
