import { Inject, Injectable } from '@nestjs/common';
import { Interval } from '@nestjs/schedule';
import { OnOneInstance } from 'nestjs-with-lock';

export abstract class Carts {
  abstract removeAbandoned(): Promise<void>;
}

@Injectable()
export class CartSweeper {
  constructor(@Inject(Carts) private readonly carts: Carts) {}

  @Interval(1000)
  @OnOneInstance('sweep-carts')
  async sweep(): Promise<void> {
    await this.carts.removeAbandoned();
  }
}
