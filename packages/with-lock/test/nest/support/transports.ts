import { once } from 'node:events';
import { freePort } from '@app/dev-servers';
import { ApolloDriver } from '@nestjs/apollo';
import {
  Body,
  Controller,
  type INestApplicationContext,
  type ModuleMetadata,
  Post,
  type Type,
} from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Args, GraphQLModule, Query, Resolver } from '@nestjs/graphql';
import { ClientProxyFactory, MessagePattern, Payload, Transport } from '@nestjs/microservices';
import { WsAdapter } from '@nestjs/platform-ws';
import { MessageBody, SubscribeMessage, WebSocketGateway } from '@nestjs/websockets';
import { lastValueFrom } from 'rxjs';
import { WebSocket } from 'ws';
import { HTTP_PLATFORMS, serve } from './http.js';
import type { Stage } from './stage.js';

export type Answer = { result: unknown } | { error: any };

export interface Endpoint {
  app: INestApplicationContext;
  call: (id: string) => Promise<Answer>;
}

/** How to declare a class with one handler, which takes one string, and how to call it. */
export interface TestTransport {
  name: string;
  Host: () => ClassDecorator;
  Handler: () => MethodDecorator;
  Input: (...pipes: any[]) => ParameterDecorator;
  open: (stage: Stage, host: Type, options?: { redis: string }) => Promise<Endpoint>;
}

const HOST = '127.0.0.1';

function post(url: string, body: object) {
  const headers = { 'content-type': 'application/json' };
  return fetch(url, { method: 'POST', headers, body: JSON.stringify(body) });
}

const http = HTTP_PLATFORMS.map((platform): TestTransport => ({
  name: platform,
  Host: () => Controller(),
  Handler: () => Post('run'),
  Input: (...pipes) => Body('id', ...pipes),
  async open(stage, host, options) {
    const root = stage.module({ controllers: [host] }, options);
    const { app, url } = await serve(stage, platform, root);
    const call = async (id: string) => {
      const response = await post(`${url}/run`, { id });
      return response.ok ? { result: await response.text() } : { error: await response.json() };
    };
    return { app, call };
  },
}));

const graphql: TestTransport = {
  name: 'GraphQL',
  Host: () => Resolver(),
  Handler: () => Query('run'),
  Input: (...pipes) => Args('id', ...pipes),
  async open(stage, host, options) {
    const server = GraphQLModule.forRoot({
      driver: ApolloDriver,
      typeDefs: 'type Query { run(id: String!): String }',
      includeStacktraceInErrorResponses: false,
    });
    const metadata: ModuleMetadata = { imports: [server], providers: [host] };
    const { app, url } = await serve(stage, 'Express', stage.module(metadata, options));
    const call = async (id: string) => {
      const query = 'query ($id: String!) { run(id: $id) }';
      const { data, errors }: any = await (
        await post(`${url}/graphql`, { query, variables: { id } })
      ).json();
      if (!errors) return { result: data.run };
      return { error: { ...errors[0], code: errors[0].extensions.originalError?.code } };
    };
    return { app, call };
  },
};

const tcp: TestTransport = {
  name: 'a TCP microservice',
  Host: () => Controller(),
  Handler: () => MessagePattern('run'),
  Input: (...pipes) => Payload('id', ...pipes),
  async open(stage, host, options) {
    const address = {
      transport: Transport.TCP as const,
      options: { host: HOST, port: await freePort() },
    };
    const root = stage.module({ controllers: [host] }, options);
    const app = stage.closeLater(await NestFactory.createMicroservice(root, address));
    await app.listen();
    const client = stage.closeLater(ClientProxyFactory.create(address));
    const call = (id: string) =>
      lastValueFrom(client.send('run', { id })).then(
        (result) => ({ result }),
        (error) => ({ error }),
      );
    return { app, call };
  },
};

const ws: TestTransport = {
  name: 'a WebSocket gateway',
  Host: () => WebSocketGateway(),
  Handler: () => SubscribeMessage('run'),
  Input: (...pipes) => MessageBody('id', ...pipes),
  async open(stage, host, options) {
    const { app, url } = await serve(
      stage,
      'Express',
      stage.module({ providers: [host] }, options),
      (app) => app.useWebSocketAdapter(new WsAdapter(app)),
    );
    const call = async (id: string) => {
      const socket = stage.closeLater(new WebSocket(url.replace('http', 'ws')));
      await once(socket, 'open');
      socket.send(JSON.stringify({ event: 'run', data: { id } }));
      const answer = JSON.parse(String((await once(socket, 'message'))[0]));
      return answer.event === 'exception' ? { error: answer.data } : { result: answer };
    };
    return { app, call };
  },
};

export const TRANSPORTS = [...http, graphql, tcp, ws];
