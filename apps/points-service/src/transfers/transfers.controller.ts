import { Body, Controller, Post } from '@nestjs/common';
import { ApiWrite } from '../http/api-write.decorator.js';
import { Transfer, TransferEntries } from './transfers.dto.js';
import { TransfersService } from './transfers.service.js';

@Controller('transfers')
export class TransfersController {
  constructor(private readonly transfers: TransfersService) {}

  @Post()
  @ApiWrite(
    'Move points from one user to another',
    { status: 201, type: TransferEntries },
    { 422: "The sender's balance is short, or the receiver's would overflow" },
  )
  transfer(@Body() transfer: Transfer): Promise<TransferEntries> {
    return this.transfers.transfer(transfer);
  }
}
