// A small shop with six faults that are common in production. scripts/demo diagnoses it.
// Usage: PGHOST=FOLDER node server.js [PORT]
'use strict';

const express = require('express');

const { hashPassword, isValidName } = require('./accounts');
const { findProduct, reloadCatalog } = require('./catalog');
const { createOrders, searchOrders } = require('./orders');
const { startSession } = require('./sessions');
const { readSettings } = require('./settings');

const app = express();
app.use(express.json());

app.use(function applySettings(_request, response, next) {
  response.locals.settings = readSettings();
  next();
});

app.get('/products/:id', function showProduct(request, response) {
  const product = findProduct(Number(request.params.id));
  response.cookie('session', startSession());
  if (product) response.json({ ...product, currency: response.locals.settings.currency });
  else response.sendStatus(404);
});

app.get('/orders', async function listOrders(request, response) {
  response.json(await searchOrders(String(request.query.note)));
});

app.post('/catalog/reload', function reload(_request, response) {
  response.json({ products: reloadCatalog() });
});

app.post('/signup', function signUp(request, response) {
  response.sendStatus(isValidName(String(request.body.name)) ? 201 : 422);
});

app.post('/login', function logIn(request, response) {
  const hash = hashPassword(String(request.body.password), String(request.body.name));
  response.json({ session: hash.slice(0, 16) });
});

const server = app.listen(Number(process.argv[2] ?? 0), '127.0.0.1', async (error) => {
  if (error) throw error;
  await createOrders();
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());
  console.log(`Listening on http://127.0.0.1:${port}`);
});
