/** Set by jest.config.ts. */
declare const IN_MATRIX: boolean;

/** Whether this is `npm run test:matrix`, which runs every combination. */
export const IS_MATRIX = IN_MATRIX;

/** The cases of a table that `npm test` leaves to the matrix, to be spread among the others. */
export function inMatrix<const Case>(...cases: Case[]): Case[] {
  return IS_MATRIX ? cases : [];
}
