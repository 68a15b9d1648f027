import type { Frame } from '../../lock/call/context.js';
import { passesOver, type Passes } from '../../lock/guard/passes-over.js';
import { guard } from '../guard.js';

/** Where the app made a statement. Its locks are noted at once, since it may have to wait for a connection. */
export class Origin {
  readonly passes: Passes;
  private onArrival: (() => void)[] = [];

  constructor(readonly frame: Frame | undefined) {
    this.passes = passesOver(frame);
    for (const pass of this.passes.held) {
      this.onArrival.push(pass.use());
      for (const { stake } of guard.partsOf(pass)) {
        stake.needs++;
        this.onArrival.push(() => stake.needs--);
      }
    }
  }

  /** The statement has ended, or its transaction has locked the rows. It may be called again. */
  arrived(): void {
    for (const tell of this.onArrival.splice(0)) tell();
  }
}
