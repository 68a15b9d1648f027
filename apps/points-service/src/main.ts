import { Logger, ValidationPipe } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { NestExpressApplication } from '@nestjs/platform-express';
import { DocumentBuilder, SwaggerModule } from '@nestjs/swagger';
import { AppModule } from './app.module.js';
import { Settings } from './settings/settings.js';

const app = await NestFactory.create<NestExpressApplication>(AppModule, {
  bodyParser: false,
  return503OnClosing: true,
});
app.useBodyParser('json', { limit: '1kb' });
app.useGlobalPipes(
  new ValidationPipe({ transform: true, whitelist: true, forbidNonWhitelisted: true }),
);
app.enableShutdownHooks();

const api = new DocumentBuilder()
  .setTitle('Points service')
  .setDescription('Balances, transfers and flash sales, kept right by nestjs-with-lock.')
  .build();
SwaggerModule.setup('docs', app, () => SwaggerModule.createDocument(app, api));

const { port, host } = app.get(Settings);
await app.listen(port, host);
Logger.log(`listening on ${await app.getUrl()}`, 'PointsService');
