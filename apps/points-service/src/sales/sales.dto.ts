import { ApiProperty } from '@nestjs/swagger';
import { IsId, IsWholeNumber, MAX_AMOUNT } from '../http/fields.js';

export class SaleRef {
  @IsId('launch-day')
  saleId!: string;
}

export class Offer {
  @IsWholeNumber(0, MAX_AMOUNT, { example: 699, description: 'The units that are left' })
  stock!: number;

  @IsWholeNumber(0, MAX_AMOUNT, { example: 5, description: 'In points' })
  price!: number;
}

export class SoldUnit {
  @ApiProperty({ example: 1, description: 'Counts up from 1, and goes on after a restock' })
  unit!: number;
}
