import type { Claim } from './claim.js';

/** Claims in order of arrival. Any of them can leave in constant time. */
export class WaiterList {
  first: Claim | undefined = undefined;
  size = 0;
  private last: Claim | undefined = undefined;

  has(claim: Claim): boolean {
    return claim === this.first || claim.previous !== undefined;
  }

  add(claim: Claim): void {
    claim.previous = this.last;
    if (this.last) this.last.next = claim;
    else this.first = claim;
    this.last = claim;
    this.size++;
  }

  remove(claim: Claim): void {
    if (!this.has(claim)) return;
    if (claim.previous) claim.previous.next = claim.next;
    else this.first = claim.next;
    if (claim.next) claim.next.previous = claim.previous;
    else this.last = claim.previous;
    claim.previous = claim.next = undefined;
    this.size--;
  }
}
