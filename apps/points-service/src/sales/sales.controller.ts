import { Body, Controller, Get, Param, Post, Put } from '@nestjs/common';
import { ApiNotFoundResponse, ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { ApiWrite } from '../http/api-write.decorator.js';
import { UserRef } from '../points/points.dto.js';
import { Offer, SaleRef, SoldUnit } from './sales.dto.js';
import { SalesRepository } from './sales.repository.js';
import { SalesService } from './sales.service.js';

@Controller('sales/:saleId')
export class SalesController {
  constructor(
    private readonly sales: SalesService,
    private readonly repository: SalesRepository,
  ) {}

  @Put()
  @ApiWrite('Open or restock a sale', { status: 200, type: Offer })
  offer(@Param() { saleId }: SaleRef, @Body() offer: Offer): Promise<Offer> {
    return this.sales.offer(saleId, offer);
  }

  @Get()
  @ApiOperation({ summary: 'Read the stock and the price' })
  @ApiOkResponse({ type: Offer })
  @ApiNotFoundResponse({ description: 'There is no such sale' })
  async read(@Param() { saleId }: SaleRef): Promise<Offer> {
    const { stock, price } = await this.repository.get(saleId);
    return { stock, price };
  }

  @Post('orders')
  @ApiWrite(
    'Buy one unit with points',
    { status: 201, type: SoldUnit },
    { 404: 'There is no such sale', 410: 'Sold out', 422: 'The balance is short' },
  )
  order(@Param() { saleId }: SaleRef, @Body() { userId }: UserRef): Promise<SoldUnit> {
    return this.sales.order(saleId, userId);
  }
}
