/** A promise that can't be kept in full on this Redis. */
export interface Limitation {
  readonly kind: 'no wake-ups' | 'wake-ups need a hash tag' | 'eviction' | 'refused command';
  /** Says what is wrong, and what follows from it. */
  readonly text: string;
}
