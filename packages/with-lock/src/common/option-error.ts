/** A wrong setting. The command line reads its own with the module's code, and words these its own way. */
export class OptionError extends TypeError {
  /** @param option Its path from the module's options, such as `redis.port`. */
  constructor(
    readonly option: string,
    readonly problem: string,
  ) {
    super(`The lock option ${option} ${problem}`);
  }
}
