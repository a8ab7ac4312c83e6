/* Validators and serialisers. */
#include "userspace/analysis/advice/row.h"

#define BUILD_ONCE "Build the schema once, at the top of the module, and keep it."

static const struct advice_row rows[] = {
	{ .id = "ajv-compile",
	  .clues = { { 50,
		       .in = "ajv/"
			     "*#Ajv,Ajv2*,*compile,*compileSchema,*addSchema,*validateSchema" } },
	  .why = "The time goes to compiling a schema, not to validating. Ajv's cache helps only "
		 "the "
		 "same instance, given the same schema object.",
	  .fix = "Make one Ajv, compile each schema once, and keep the function.",
	  .code = "const validate = ajv.compile(schema); // at the top of the module" },
	{ .id = "ajv-unique-items",
	  .clues = { { 50, .in = "eval,ajv/*#validate*", .calling = "fast-deep-equal/*" } },
	  .why = "Ajv is comparing values deeply. uniqueItems compares every pair of a list's "
		 "items, "
		 "unless the schema gives them a scalar type; an enum is searched one by one.",
	  .fix = "Drop uniqueItems from a list of objects and check their keys with a Set, or "
		 "bound "
		 "the list with maxItems.",
	  .code = "new Set(items.map((item) => item.id)).size === items.length" },

	{ .id = "joi-schema-building",
	  .clues = { { 55, .in = "joi/*,@hapi/joi/*",
		       .not_in = "joi/lib/validator.js,@hapi/joi/lib/validator.js" } },
	  .why = "The time goes to building a Joi schema, not to validating: each chained call "
		 "copies it.",
	  .fix = BUILD_ONCE,
	  .code = "const schema = Joi.object({ ... }); // not in the handler" },

	{ .id = "zod-schema-building",
	  .clues = { { 35, .in = "zod/*#ZodType,init,*generateFastpass" } },
	  .why = "The time goes to building a Zod schema, not to parsing.",
	  .fix = BUILD_ONCE,
	  .code = "const schema = z.object({ ... }); // not in the handler" },
	{ .id = "zod-union",
	  .clues = { { 45, .in = "zod/*#*#*result = option._parseSync*|zod/*#*#*result = "
				 "option._zod.run*" },
		     /* Options do fail. */
		     { 3,
		       .in = "zod/*#addIssueToContext,*prefixIssues|zod/*,eval#*#*issues.push*|zod/"
			     "*,eval#*#*iss.path*|zod/*,eval#*#*issues.concat*" } },
	  .why = "A Zod union tries its options one by one, and builds an error for each that "
		 "fails.",
	  .fix = "Where a field tells the options apart, use a discriminated union. Otherwise put "
		 "the "
		 "commonest option first.",
	  .code = "z.discriminatedUnion('type', [created, updated, deleted])" },

	{ .id = "class-transformer",
	  .clues = { { 50, .in = "class-transformer/*TransformOperationExecutor.*" } },
	  .why = "class-transformer copies a large value property by property, and looks up "
		 "decorators for each. NestJS calls it in ClassSerializerInterceptor and "
		 "ValidationPipe.",
	  .fix = "Keep large values away from it: leave the interceptor off that route and return "
		 "plain objects with the fields to send, or take fewer items at a time.",
	  .code = "return rows.map(({ id, name }) => ({ id, name }));" },
	{ .id = "class-validator-metadata",
	  .clues = { { 40, .in = "class-validator/*#*getTargetValidationMetadatas" } },
	  .why = "For each object, class-validator searches the rules of every decorated class of "
		 "the application.",
	  .fix = "Cache getMetadataStorage().getTargetValidationMetadatas by its arguments, once "
		 "all "
		 "classes are loaded. Never apply decorators for each request." },
};

ADVICE_TABLE(validator_advice, rows);
