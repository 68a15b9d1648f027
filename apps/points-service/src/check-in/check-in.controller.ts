import { Body, Controller, Param, Post } from '@nestjs/common';
import { ApiBody } from '@nestjs/swagger';
import { WithLock } from 'nestjs-with-lock';
import { ApiWrite } from '../http/api-write.decorator.js';
import { TooSoonError } from '../http/errors.js';
import { NoFields } from '../http/fields.js';
import { Entry, UserRef } from '../points/points.dto.js';
import { PointsService } from '../points/points.service.js';

const PAUSE = 2000;

@Controller('users/:userId/check-in')
export class CheckInController {
  constructor(private readonly points: PointsService) {}

  @Post()
  @ApiWrite('Check in for 1 point', { status: 201, type: Entry }, { 429: 'Within 2 s of the last' })
  @ApiBody({ type: NoFields, required: false })
  @WithLock('check-in:<userId>', {
    wait: 0,
    minHold: PAUSE,
    onBusy: () => Promise.reject(new TooSoonError(PAUSE)),
  })
  checkIn(@Param() { userId }: UserRef, @Body() _body: NoFields): Promise<Entry> {
    return this.points.post(userId, { kind: 'check-in', amount: 1 });
  }
}
