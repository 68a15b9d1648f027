import type { ContenderName } from '../contenders/contenders.js';
import type { Options } from '../options.js';
import type { Table } from '../report/format.js';
import type { Pair } from '../report/released.js';
import type { Result } from '../report/results.js';

export interface Outcome extends Pick<Result, 'scores' | 'redisCpu'> {
  readonly table: Table;
  readonly note?: string;
  /** With the released version. They are printed, and never published. */
  readonly pairs?: readonly Pair[];
}

export interface Workload {
  readonly name: string;
  readonly title: string;
  /** Those that `--contenders` can choose from. By default, only ours. */
  readonly contenders?: readonly ContenderName[];
  run(options: Options): Promise<Outcome>;
}
