/** Set by jest.config.ts. */
declare const IN_MATRIX: boolean;

/** Whether this is `npm run test:matrix`, which runs every combination. */
export const IS_MATRIX = IN_MATRIX;
