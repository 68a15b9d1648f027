# Redis and PostgreSQL for the sample, for those who prefer Docker:
#
#   docker compose up --wait
#   REDIS_URL=redis://127.0.0.1:6379 DATABASE_URL=postgres://points:points@127.0.0.1:5432/points npm start

services:
  redis:
    image: redis:7
    ports:
      - 127.0.0.1:6379:6379
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 1s
      retries: 30

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: points
      POSTGRES_PASSWORD: points
    ports:
      - 127.0.0.1:5432:5432
    volumes:
      - points:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: while it sets itself up, the image runs a server that has only a Unix socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=points]
      interval: 1s
      retries: 30

volumes:
  points:
