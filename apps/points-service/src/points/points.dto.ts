import { ApiProperty } from '@nestjs/swagger';
import { FromDigits, IsId, IsWholeNumber, MAX_AMOUNT } from '../http/fields.js';
import { MAX_BALANCE } from './posting.js';

export class UserRef {
  @IsId('alice')
  userId!: string;
}

export class EntryRef extends UserRef {
  @FromDigits()
  @IsWholeNumber(0, Number.MAX_SAFE_INTEGER)
  id!: number;
}

export class Amount {
  @IsWholeNumber(1, MAX_AMOUNT, { example: 10 })
  amount!: number;
}

export class Balance {
  @IsWholeNumber(0, MAX_BALANCE, { example: 100 })
  balance!: number;
}

export class PageQuery {
  @FromDigits()
  @IsWholeNumber(1, 1000, { default: 100 })
  limit: number = 100;

  @FromDigits()
  @IsWholeNumber(0, Number.MAX_SAFE_INTEGER, { default: 0, description: "A page's nextCursor" })
  cursor: number = 0;
}

export class Entry {
  @ApiProperty({ example: 1 })
  id!: number;

  @ApiProperty({ example: 10, description: 'Negative when points were taken away' })
  amount!: number;

  @ApiProperty({ example: 110 })
  balanceAfter!: number;
}

export class Page {
  @ApiProperty({ type: [Entry] })
  entries!: Entry[];

  @ApiProperty({ type: String, nullable: true, description: 'Null on the last page' })
  nextCursor!: string | null;
}
