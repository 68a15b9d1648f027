/** For an answer on which nothing depends. */
export function ignore(): void {}
