import { Inject, Injectable } from '@nestjs/common';
import { Cron, CronExpression } from '@nestjs/schedule';
import { OncePerTick } from 'nestjs-with-lock';

export abstract class Carts {
  abstract removeAbandoned(): Promise<void>;
}

@Injectable()
export class CartSweeper {
  constructor(@Inject(Carts) private readonly carts: Carts) {}

  @Cron(CronExpression.EVERY_SECOND)
  @OncePerTick('sweep-carts')
  async sweep(): Promise<void> {
    await this.carts.removeAbandoned();
  }
}
