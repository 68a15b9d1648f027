import { Logger } from '@nestjs/common';

export const logger: Logger = new Logger('RedisLock');
