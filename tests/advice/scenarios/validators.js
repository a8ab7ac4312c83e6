// Validators and serialisers.
'use strict';

const { order, orders, times } = require('../data');
const { load } = require('../load');

const AJV = 'https://github.com/ajv-validator/ajv/issues';

const jsonObject = (properties) => ({ type: 'object', properties, required: Object.keys(properties) });
const [TEXT, NUMBER] = [{ type: 'string' }, { type: 'number' }];
const ORDER_SCHEMA = jsonObject({
  id: NUMBER,
  status: TEXT,
  customer: jsonObject({ name: TEXT, email: TEXT }),
  lines: { type: 'array', items: jsonObject({ sku: TEXT, quantity: NUMBER, price: NUMBER }) },
});

const zodOrder = (z) =>
  z.object({
    id: z.number().int(),
    status: z.enum(['paid', 'open']),
    customer: z.object({ name: z.string().min(1), email: z.string().max(200) }),
    lines: z.array(z.object({ sku: z.string(), quantity: z.number().positive(), price: z.number() })),
  });

/** Events of 30 kinds, and a union of them with and without its discriminator, or that never has to try twice. */
function zodEvents(z) {
  const kinds = times(30, (index) => z.object({ type: z.literal(`kind${index}`), id: z.number(), [`field${index}`]: z.string() }));
  const events = times(300, (id) => ({ type: `kind${id % 30}`, id, [`field${id % 30}`]: 'text' }));
  const [union, discriminated] = [z.array(z.union(kinds)), z.array(z.discriminatedUnion('type', kinds))];
  const firstFits = z.union([discriminated, z.null()]);
  return { events, union, discriminated, firstFits };
}

module.exports = {
  'ajv-compile': {
    title: 'Ajv: `new Ajv().compile` for each validation',
    change: 'Compile once',
    report: `${AJV}/1635`,
    setup() {
      const Ajv = load('ajv');
      const validate = new Ajv().compile(ORDER_SCHEMA);
      const many = orders(1000);
      return {
        fault: () => new Ajv().compile(ORDER_SCHEMA)(many[0]), // guilty
        fix: () => validate(many[0]),
        ordinary: () => many.every(validate),
      };
    },
  },
  'ajv-unique-items': {
    title: 'Ajv: `uniqueItems` on 1,000 objects',
    change: 'A Set of their ids',
    report: `${AJV}/608`,
    setup() {
      const ajv = new (load('ajv'))();
      const list = { type: 'array', items: ORDER_SCHEMA };
      const [unique, plain] = [ajv.compile({ ...list, uniqueItems: true }), ajv.compile(list)];
      const many = orders(1000);
      return {
        fault: () => unique(many), // guilty
        fix: () => plain(many) && new Set(many.map(({ id }) => id)).size === many.length,
      };
    },
  },
  'joi-schema-building': {
    title: 'Joi: a schema built for each validation',
    change: 'Build it once',
    report: 'https://github.com/hapijs/joi/issues/1547',
    setup() {
      const Joi = load('joi');
      const [text, number] = [() => Joi.string().max(200).required(), () => Joi.number().min(0).required()]; // guilty
      const build = () => Joi.object({ id: number(), status: text(), customer: Joi.object({ name: text(), email: text() }), lines: Joi.array() }); // guilty
      const schema = build();
      const value = order(1);
      return {
        fault: () => build().validate(value),
        fix: () => schema.validate(value),
        ordinary: () => schema.validate(value),
      };
    },
  },
  'zod-schema-building': {
    title: 'Zod 4: a schema built for each validation',
    change: 'Build it once',
    report: 'https://github.com/colinhacks/zod/issues/5760',
    setup() {
      const z = load('zod');
      const [schema, value] = [zodOrder(z), order(1)];
      return {
        fault: () => z.object({ id: z.number().int(), status: z.string().min(1), customer: z.object({ name: z.string() }) }).parse(value), // guilty
        fix: () => schema.parse(value),
        ordinary: () => schema.parse(value),
      };
    },
  },
  'zod-schema-building/v3': {
    title: 'Zod 3: a schema built for each validation',
    change: 'Build it once',
    report: 'https://github.com/tscircuit/core/issues/2810',
    setup() {
      const z = load('zod/v3');
      const [schema, value] = [zodOrder(z), order(1)];
      return {
        fault: () => z.object({ id: z.number().int(), status: z.string().min(1), customer: z.object({ name: z.string() }) }).parse(value), // guilty
        fix: () => schema.parse(value),
        ordinary: () => schema.parse(value),
      };
    },
  },
  'zod-union': {
    title: 'Zod 4: a union of 30 objects',
    change: '`discriminatedUnion`',
    report: 'https://github.com/colinhacks/zod/pull/578',
    cpuMs: 300, // Building errors has a small share.
    setup() {
      const { events, union, discriminated, firstFits } = zodEvents(load('zod'));
      return {
        fault: () => union.parse(events), // guilty
        fix: () => discriminated.parse(events),
        ordinary: () => firstFits.parse(events),
      };
    },
  },
  'zod-union/v3': {
    title: 'Zod 3: a union of 30 objects',
    change: '`discriminatedUnion`',
    report: 'https://github.com/bluesky-social/atproto/issues/915',
    setup() {
      const { events, union, discriminated, firstFits } = zodEvents(load('zod/v3'));
      return {
        fault: () => union.parse(events), // guilty
        fix: () => discriminated.parse(events),
        ordinary: () => firstFits.parse(events),
      };
    },
  },
  'class-transformer': {
    title: 'class-transformer: `instanceToPlain` of a response of 500 objects',
    change: 'Send plain objects',
    report: 'https://github.com/typestack/routing-controllers/issues/226',
    setup() {
      const { instanceToPlain } = load('class-transformer');
      const many = orders(500);
      return {
        fault: () => JSON.stringify(instanceToPlain(many)), // guilty
        fix: () => JSON.stringify(many),
      };
    },
  },
  'class-validator-metadata': {
    title: 'class-validator: a validation, among 1,000 decorated classes',
    change: 'Cache the lookup of rules',
    report: 'https://github.com/typestack/class-validator/issues/2686',
    setup() {
      const { IsString, getMetadataStorage, validateSync } = load('class-validator');
      const [Login] = times(1000, () => {
        const Dto = class {};
        IsString()(Dto.prototype, 'name');
        return Dto;
      });
      const login = Object.assign(new Login(), { name: 'Ada' });
      const storage = getMetadataStorage();
      const lookUp = storage.getTargetValidationMetadatas;
      const cached = load('lodash').memoize(lookUp.bind(storage));
      const validateWith = (method) => {
        storage.getTargetValidationMetadatas = method;
        return validateSync(login); // guilty
      };
      return { fault: () => validateWith(lookUp), fix: () => validateWith(cached) };
    },
  },
};
