import { Module } from '@nestjs/common';
import { LedgerRepository } from './ledger.repository.js';
import { PointsController } from './points.controller.js';
import { PointsService } from './points.service.js';

@Module({
  controllers: [PointsController],
  providers: [PointsService, LedgerRepository],
  exports: [PointsService, LedgerRepository],
})
export class PointsModule {}
