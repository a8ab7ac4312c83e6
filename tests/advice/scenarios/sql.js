// ORMs and drivers of SQL databases.
'use strict';

const { times } = require('../data');
const { load } = require('../load');

const DATABASE = 'postgres://shop@127.0.0.1/postgres';
const ISSUES = { sequelize: 'https://github.com/sequelize/sequelize/issues', typeorm: 'https://github.com/typeorm/typeorm/issues' };

/** Ten teams, each with 70 players and 80 games; and 10,000 events. */
const TABLES = `
  CREATE TABLE IF NOT EXISTS teams AS SELECT id, 'Team ' || id AS name FROM generate_series(1, 10) id;
  CREATE TABLE IF NOT EXISTS players AS SELECT id, 'Player ' || id AS name, id % 10 + 1 AS "teamId" FROM generate_series(1, 700) id;
  CREATE TABLE IF NOT EXISTS games AS SELECT id, 'Game ' || id AS name, id % 10 + 1 AS "teamId" FROM generate_series(1, 800) id;
  CREATE TABLE IF NOT EXISTS events AS SELECT id, 'Event ' || id AS name FROM generate_series(1, 10000) id;
  CREATE UNLOGGED TABLE IF NOT EXISTS visits (id serial PRIMARY KEY, name text);
  CREATE UNLOGGED TABLE IF NOT EXISTS prices (id int PRIMARY KEY, name text)`;

async function openPg() {
  const client = new (load('pg').Client)(DATABASE);
  await client.connect();
  await client.query(TABLES);
  return client;
}

async function openSequelize() {
  const { Sequelize, DataTypes } = load('sequelize');
  const db = new Sequelize(DATABASE, { logging: false, define: { timestamps: false } });
  await db.query(TABLES);
  const [Team, Player, Game, Event, Visit] = ['team', 'player', 'game', 'event', 'visit'].map((name) =>
    db.define(name, { name: DataTypes.TEXT }),
  );
  Team.hasMany(Player);
  Team.hasMany(Game);
  return { db, Team, Player, Game, Event, Visit, close: () => db.close() };
}

async function openTypeorm() {
  const { DataSource, EntitySchema } = load('typeorm');
  const columns = { id: { type: 'int', primary: true }, name: { type: 'text' } };
  const many = (target) => ({ type: 'one-to-many', target, inverseSide: 'team' });
  const ofTeam = (inverseSide) => ({ team: { type: 'many-to-one', target: 'teams', inverseSide } });
  const relations = {
    teams: { players: many('players'), games: many('games') },
    players: ofTeam('players'),
    games: ofTeam('games'),
    prices: {},
  };
  const entities = Object.keys(relations).map((name) => new EntitySchema({ name, columns, relations: relations[name] }));
  const db = await new DataSource({ type: 'postgres', url: DATABASE, entities }).initialize();
  await db.query(TABLES);
  return db;
}

module.exports = {
  'sequelize-join': {
    title: 'Sequelize: `include` of two hasMany associations',
    change: '`separate: true`',
    report: `${ISSUES.sequelize}/4868`,
    alone: true, // Its stalls may be overloads, and all of a loop's overloads are one finding.
    server: 'postgres',
    async setup() {
      const { Team, Player, Game, close } = await openSequelize();
      return {
        fault: async () => await Team.findAll({ include: [Player, Game] }), // guilty
        fix: () => Team.findAll({ include: [Player, Game].map((model) => ({ model, separate: true })) }),
        close,
      };
    },
  },
  'sequelize-instances': {
    title: 'Sequelize: a model instance for each of 10,000 rows',
    change: '`raw: true`',
    report: `${ISSUES.sequelize}/3682`,
    server: 'postgres',
    async setup() {
      const { Event, close } = await openSequelize();
      return {
        fault: async () => JSON.stringify(await Event.findAll()), // guilty
        fix: async () => JSON.stringify(await Event.findAll({ raw: true })),
        close,
      };
    },
  },
  'sequelize-bulk-create': {
    title: 'Sequelize: `bulkCreate` of 8,000 rows',
    change: '`queryInterface.bulkInsert`',
    report: `${ISSUES.sequelize}/4247`,
    server: 'postgres',
    async setup() {
      const { db, Visit, close } = await openSequelize();
      const rows = times(8000, (index) => ({ name: `Visit ${index}` }));
      return {
        fault: async () => await Visit.bulkCreate(rows), // guilty
        fix: () => db.getQueryInterface().bulkInsert(Visit.getTableName(), rows),
        close,
      };
    },
  },
  'typeorm-join': {
    title: 'TypeORM: `relations` with two one-to-many',
    change: 'A `find` for each relation',
    report: `${ISSUES.typeorm}/3857`,
    alone: true,
    server: 'postgres',
    async setup() {
      const db = await openTypeorm();
      const teams = db.getRepository('teams');
      return {
        fault: async () => await teams.find({ relations: { players: true, games: true } }), // guilty
        async fix() {
          const [all, withGames] = await Promise.all(['players', 'games'].map((name) => teams.find({ relations: { [name]: true } })));
          return all.map((team) => ({ ...team, games: withGames.find(({ id }) => id === team.id).games }));
        },
        close: () => db.destroy(),
      };
    },
  },
  'typeorm-save': {
    title: 'TypeORM: `save` of 1,500 entities that have ids',
    change: '`upsert`',
    report: `${ISSUES.typeorm}/1115`,
    server: 'postgres',
    async setup() {
      const db = await openTypeorm();
      const prices = db.getRepository('prices');
      const rows = () => times(1500, (id) => ({ id, name: `Price ${id}` }));
      await prices.upsert(rows(), ['id']);
      return {
        fault: async () => await prices.save(rows()), // guilty
        fix: () => prices.upsert(rows(), ['id']),
        close: () => db.destroy(),
      };
    },
  },
  'mikro-orm-flush': {
    title: 'MikroORM: `flush` with 10,000 entities that were only read',
    change: '`disableIdentityMap: true`',
    report: 'https://github.com/mikro-orm/mikro-orm/issues/2379',
    server: 'postgres',
    async setup() {
      const { EntitySchema, MikroORM } = load('@mikro-orm/postgresql');
      const properties = { id: { type: 'number', primary: true }, name: { type: 'string' } };
      const Event = new EntitySchema({ name: 'Event', tableName: 'events', properties });
      await (await openPg()).end();
      const orm = await MikroORM.init({ clientUrl: DATABASE, entities: [Event] });
      const [tracking, untracked] = [orm.em.fork(), orm.em.fork()];
      await tracking.find(Event, {});
      await untracked.find(Event, {}, { disableIdentityMap: true });
      return {
        fault: async () => await tracking.flush(), // guilty
        fix: () => untracked.flush(),
        close: () => orm.close(),
      };
    },
  },
  'pg-json': {
    title: 'pg: a `json` value of 3 MB that is only passed on',
    change: 'Select it as `::text`',
    report: 'https://github.com/brianc/node-postgres/issues/3467',
    server: 'postgres',
    async setup() {
      const client = await openPg();
      await client.query(`CREATE TEMP TABLE reports (body json); ALTER TABLE reports ALTER body SET STORAGE EXTERNAL;
        INSERT INTO reports SELECT json_agg(json_build_object('k' || id, ARRAY[id, 1, 2])) FROM generate_series(1, 100000) id`);
      return {
        fault: async () => await client.query('SELECT body FROM reports'), // guilty
        fix: () => client.query('SELECT body::text FROM reports'),
        close: () => client.end(),
      };
    },
  },
  'sql-driver-rows/pg': {
    title: 'pg: 10,000 rows, of which a page is used',
    change: '`LIMIT`',
    report: 'https://github.com/sequelize/sequelize/issues/12744',
    server: 'postgres',
    shortTurns: true,
    culprit: false,
    async setup() {
      const client = await openPg();
      const select = "SELECT *, '2024-03-01 12:00'::timestamp AS created, '2024-03-02 08:30'::timestamp AS updated FROM events";
      return {
        fault: async () => (await client.query(select)).rows.slice(0, 100), // guilty
        fix: async () => (await client.query(`${select} LIMIT 100`)).rows,
        close: () => client.end(),
      };
    },
  },
  'sql-driver-rows/mysql2': {
    title: 'mysql2: 10,000 rows, of which a page is used',
    change: '`LIMIT`',
    report: `${ISSUES.typeorm}/7896`,
    server: 'mysql',
    shortTurns: true,
    culprit: false,
    async setup() {
      const connection = await load('mysql2/promise').createConnection({ host: '127.0.0.1', user: 'shop' });
      return {
        fault: async () => (await connection.query('SELECT * FROM events LIMIT 10000'))[0].slice(0, 100), // guilty
        fix: async () => (await connection.query('SELECT * FROM events LIMIT 100'))[0],
        close: () => connection.destroy(),
      };
    },
  },
};
