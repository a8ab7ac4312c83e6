// An Express service with spans: /import stalls the loop after an await, while /orders waits.
import http from 'node:http';
import express from 'express';
import { span, trace } from '../../../sdk/index.js';
import program from '../../support/program.js';

const catalog = JSON.stringify(Array.from({ length: 20_000 }, (_, id) => ({ id, sku: `sku-${id}` })));
const app = express();
let waiting = [];

app.use((request, _response, next) => trace(request.headers.traceparent, next));
app.get('/orders/:id', async (request, response) => {
  await span('wait for stock', () => {
    program.send('waiting');
    return new Promise((resolve) => waiting.push(resolve));
  });
  span('<b>render</b>', () => response.json({ id: request.params.id }));
});
app.post('/import', async (_request, response) => {
  await span('import', async () => {
    await span('receive', () => new Promise((resolve) => setTimeout(resolve, 20)));
    span('parse', () => program.repeat(() => JSON.parse(catalog), 150));
  });
  for (const resolve of waiting) resolve();
  waiting = [];
  response.end();
});
app.get('/stock', (_request, response) => setTimeout(() => response.end(), 30));
app.get('/calls-out', (_request, response) => {
  http.get(`http://127.0.0.1:${server.address().port}/stock`, (answer) => answer.pipe(response));
});
app.get('/broken', (_request, response) =>
  span('charge card', () => Promise.reject(new Error('declined'))).catch(() => response.sendStatus(500)),
);

const server = app.listen(0, '127.0.0.1', () => program.onGo(() => {}, { port: server.address().port }));
