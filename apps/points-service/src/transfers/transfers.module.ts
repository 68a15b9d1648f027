import { Module } from '@nestjs/common';
import { PointsModule } from '../points/points.module.js';
import { TransfersController } from './transfers.controller.js';
import { TransfersService } from './transfers.service.js';

@Module({
  imports: [PointsModule],
  controllers: [TransfersController],
  providers: [TransfersService],
})
export class TransfersModule {}
