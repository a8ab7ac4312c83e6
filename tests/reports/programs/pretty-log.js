// Logs the state of the devices after each poll.
'use strict';

const os = require('node:os');
const fs = require('node:fs');
const { createLogger, format, transports } = require('winston');
const drive = require('../drive');

const logger = createLogger({
  level: 'silly',
  format: format.prettyPrint(),
  transports: [new transports.Stream({ stream: fs.createWriteStream(os.devNull) })],
});

class Device {
  constructor(id) {
    this.id = id;
    this.link = { host: `device-${id}`, port: 502, retries: [1, 2, 4] };
    this.readings = [{ kind: 'heat', value: id / 3 }, { kind: 'load', value: id * 7 }];
  }
}
const devices = Array.from({ length: 80 }, (_, id) => new Device(id));

function recordPoll(poll) {
  logger.silly('polled', { poll, devices }); // guilty
}

drive(() => {
  for (let poll = 0; poll < 160; poll++) recordPoll(poll);
});
