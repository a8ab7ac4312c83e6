// A small shop with four faults that are common in production. scripts/demo diagnoses it.
// Usage: node server.js [PORT]
'use strict';

const express = require('express');

const { hashPassword, isValidName } = require('./accounts');
const { findProduct, reloadCatalog } = require('./catalog');
const { readSettings } = require('./settings');

const app = express();
app.use(express.json());

app.use(function applySettings(_request, response, next) {
  response.locals.settings = readSettings();
  next();
});

app.get('/products/:id', function showProduct(request, response) {
  const product = findProduct(Number(request.params.id));
  if (product) response.json({ ...product, currency: response.locals.settings.currency });
  else response.sendStatus(404);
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

const server = app.listen(Number(process.argv[2] ?? 0), '127.0.0.1', (error) => {
  if (error) throw error;
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());
  console.log(`Listening on http://127.0.0.1:${port}`);
});
