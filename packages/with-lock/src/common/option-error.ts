/** A wrong option. Its parts are kept, so that the command line can reword it for a flag or a URL. */
export class OptionError extends TypeError {
  /** @param option Its path from the module's options, such as `redis.port`. */
  constructor(
    readonly option: string,
    readonly problem: string,
  ) {
    super(`The lock option ${option} ${problem}`);
  }
}
