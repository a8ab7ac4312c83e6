// Expected: cpu-hog in sequelize (groupJoinData, building instances), on behalf of loadTeams, at the marked line.
// Advice must say: a query returns far too many rows (a join of two hasMany); use separate: true or fewer rows; and name the query's caller.
'use strict';

const { stallOnGo } = require('../../support/program');
const { load } = require('../load');

const { fork } = require('node:child_process');

// A stand-in for PostgreSQL on loopback, in a child process: just enough of the protocol for simple queries.
function serveDatabase(rowsFor) {
  const int = (n, size) => { const b = Buffer.alloc(size); b.writeIntBE(n, 0, size); return b; };
  const text = (s) => Buffer.from(`${s}\0`);
  const frame = (tag, ...parts) => { const body = Buffer.concat(parts); return Buffer.concat([Buffer.from(tag), int(body.length + 4, 4), body]); };
  const idle = frame('Z', Buffer.from('I'));
  const replies = new Map();
  const reply = (sql) => {
    const { columns, rows } = rowsFor(sql);
    const head = frame('T', int(columns.length, 2), ...columns.flatMap((c) => [text(c), int(0, 6), int(25, 4), int(-1, 2), int(-1, 4), int(0, 2)]));
    const data = rows.map((r) => frame('D', int(r.length, 2), ...r.flatMap((v) => [int(String(v).length, 4), Buffer.from(String(v))])));
    return Buffer.concat([head, ...data, frame('C', text(`SELECT ${rows.length}`)), idle]);
  };
  const server = require('node:net').createServer((socket) => {
    socket.on('error', () => {});
    socket.once('data', () => {
      socket.write(Buffer.concat([frame('R', int(0, 4)), idle]));
      socket.on('data', (m) => {
        if (m[0] !== 81) return;
        const sql = m.toString('utf8', 5, m.length - 1);
        if (!replies.has(sql)) replies.set(sql, reply(sql));
        socket.write(replies.get(sql));
      });
    });
  }).listen(0, '127.0.0.1', () => process.send(server.address().port));
}

function joinedRows(sql) {
  if (!sql.includes('JOIN')) return { columns: ['x'], rows: [] };
  const columns = ['id', 'name', 'Players.id', 'Players.name', 'Players.TeamId', 'Games.id', 'Games.name', 'Games.TeamId'];
  const rows = [];
  for (let t = 1; t <= 20; t++) for (let p = 0; p < 50; p++) for (let g = 0; g < 80; g++) {
    rows.push([t, `team ${t}`, t * 1000 + p, `player ${p}`, t, t * 1000 + g, `game ${g}`, t]);
  }
  return { columns, rows };
}

async function main(port) {
  const { Sequelize, DataTypes } = load('sequelize');
  const db = new Sequelize({ dialect: 'postgres', host: '127.0.0.1', port, username: 'test', database: 'test',
    databaseVersion: '15.0.0', logging: false, define: { timestamps: false } });
  const [Team, Player, Game] = ['Team', 'Player', 'Game'].map((n) => db.define(n, { name: DataTypes.STRING }));
  Team.hasMany(Player);
  Team.hasMany(Game);
  async function loadTeams() {
    const teams = await Team.findAll({ include: [Player, Game] }); // guilty
    if (teams.length !== 20) throw new Error('unexpected result');
  }
  await loadTeams();
  stallOnGo(loadTeams);
}

if (process.argv[2] === 'helper') {
  process.on('disconnect', () => process.exit(0));
  serveDatabase(joinedRows);
} else fork(__filename, ['helper'], { execArgv: [] }).once('message', main);
