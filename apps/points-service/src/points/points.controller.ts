import { Body, Controller, Delete, Get, Param, Post, Put, Query } from '@nestjs/common';
import { ApiBody, ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { ApiWrite } from '../http/api-write.decorator.js';
import { NoFields } from '../http/fields.js';
import { LedgerRepository } from './ledger.repository.js';
import { Amount, Balance, Entry, EntryRef, Page, PageQuery, UserRef } from './points.dto.js';
import { PointsService } from './points.service.js';

@Controller('users/:userId/points')
export class PointsController {
  constructor(
    private readonly points: PointsService,
    private readonly ledger: LedgerRepository,
  ) {}

  @Post('earn')
  @ApiWrite('Earn points', { status: 201, type: Entry }, { 422: 'The balance would overflow' })
  earn(@Param() { userId }: UserRef, @Body() { amount }: Amount): Promise<Entry> {
    return this.points.post(userId, { kind: 'earn', amount });
  }

  @Post('spend')
  @ApiWrite('Spend points', { status: 201, type: Entry }, { 422: 'The balance is short' })
  spend(@Param() { userId }: UserRef, @Body() { amount }: Amount): Promise<Entry> {
    return this.points.post(userId, { kind: 'spend', amount: -amount });
  }

  @Get()
  @ApiOperation({ summary: 'Read the balance' })
  @ApiOkResponse({ type: Balance })
  async balance(@Param() { userId }: UserRef): Promise<Balance> {
    return { balance: await this.ledger.balanceOf(userId) };
  }

  @Put()
  @ApiWrite('Set the balance, with a correcting entry', { status: 200, type: Entry })
  correct(@Param() { userId }: UserRef, @Body() { balance }: Balance): Promise<Entry> {
    return this.points.correct(userId, balance);
  }

  @Get('ledger')
  @ApiOperation({ summary: 'Read a page of the ledger, oldest first' })
  @ApiOkResponse({ type: Page })
  page(@Param() { userId }: UserRef, @Query() query: PageQuery): Promise<Page> {
    return this.ledger.page(userId, query);
  }

  @Delete('ledger/:id')
  @ApiWrite(
    'Undo an entry, with a reversing entry',
    { status: 200, type: Entry },
    { 404: 'The user has no such entry', 422: 'It cannot be reversed, or has been already' },
  )
  @ApiBody({ type: NoFields, required: false })
  reverse(@Param() { userId, id }: EntryRef, @Body() _body: NoFields): Promise<Entry> {
    return this.points.reverse(userId, id);
  }
}
