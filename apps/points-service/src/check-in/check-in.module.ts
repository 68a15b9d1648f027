import { Module } from '@nestjs/common';
import { PointsModule } from '../points/points.module.js';
import { CheckInController } from './check-in.controller.js';

@Module({ imports: [PointsModule], controllers: [CheckInController] })
export class CheckInModule {}
