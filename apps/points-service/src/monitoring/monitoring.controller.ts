import { Controller, Get, Req, Res } from '@nestjs/common';
import { ApiOperation } from '@nestjs/swagger';
import {
  HealthCheck,
  type HealthCheckResult,
  HealthCheckService,
  type HealthIndicatorResult,
  HealthIndicatorService,
} from '@nestjs/terminus';
import type { Request, Response } from 'express';
import { LockHealthIndicator } from 'nestjs-with-lock/health';
import { Database } from '../database/database.js';
import { prometheus } from './prometheus.js';

@Controller()
export class MonitoringController {
  constructor(
    private readonly checks: HealthCheckService,
    private readonly indicators: HealthIndicatorService,
    private readonly lock: LockHealthIndicator,
    private readonly db: Database,
  ) {}

  @Get('health')
  @ApiOperation({ summary: 'Whether a lock can be taken, and PostgreSQL answers' })
  @HealthCheck()
  health(): Promise<HealthCheckResult> {
    return this.checks.check([() => this.lock.isHealthy('lock'), () => this.pingDatabase()]);
  }

  @Get('metrics')
  @ApiOperation({ summary: "This instance's metrics, as Prometheus text" })
  metrics(@Req() request: Request, @Res() response: Response): void {
    prometheus.getMetricsRequestHandler(request, response);
  }

  private pingDatabase(): Promise<HealthIndicatorResult> {
    const indicator = this.indicators.check('database');
    return this.db.ping().then(
      () => indicator.up(),
      () => indicator.down(),
    );
  }
}
