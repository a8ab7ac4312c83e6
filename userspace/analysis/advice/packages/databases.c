/* ORMs, database drivers and cloud clients. */
#include "userspace/analysis/advice/row.h"

#define SEQUELIZE "sequelize/*,@sequelize/*"
#define AWS_CLIENT "@aws-sdk/client-*#*Client"

#define INSERTING "mongoose/lib/model.js#*insertMany"
#define VALIDATING                                                                        \
	"mongoose/lib/plugins/*|mongoose/*#*getAllSubdocs,*__dirty,*__reset,*__validate," \
	"*getPathsToValidate"
#define INSERT_MANY                                                                                \
	.id = "mongoose-insert-many",                                                              \
	.why = "insertMany builds and validates a Mongoose document for each object.",             \
	.fix = "For data that is already checked, pass lean: true, which skips casting, defaults " \
	       "and validation. Otherwise insert a few hundred at a time.",                        \
	.code = "await Model.insertMany(objects, { lean: true })"

/* An ORM's shares are low because its finding also holds the driver's time. */
static const struct advice_row rows[] = {
	{ .id = "sequelize-join",
	  .clues = { { 15, .in = SEQUELIZE "#*groupJoinData" },
		     /* Many rows become few instances. */
		     { 25, .in = SEQUELIZE "#*bulkBuild", .is_limit = true } },
	  .why = "A query with include returns far too many rows, which Sequelize folds into "
		 "nested "
		 "objects. A join of two hasMany returns every combination of their rows.",
	  .fix = "Load each hasMany by its own query with separate: true, or fetch fewer rows.",
	  .code = "findAll({ include: [{ model: Child, separate: true }] })" },
	{ .id = "sequelize-bulk-create",
	  .clues = { { 35, .in = SEQUELIZE "#*ulkCreate" } },
	  .why = "bulkCreate builds a model instance for each row, and then one large statement.",
	  .fix = "Where hooks, defaults and timestamps are not needed, insert through the query "
		 "interface. Send a thousand rows at a time.",
	  .code = "await sequelize.getQueryInterface().bulkInsert(Model.getTableName(), rows)" },
	{ .id = "sequelize-instances",
	  .clues = { { 25, .in = SEQUELIZE "#*bulkBuild,*toJSON" } },
	  .why = "Sequelize builds a model instance for each row, and copies it again for JSON.",
	  .fix = "Pass raw: true for rows that are only read, and fetch fewer with limit and "
		 "attributes.",
	  .code = "findAll({ where, raw: true, nest: true })" },

	{ .id = "typeorm-join",
	  .clues = { { 12, .in = "typeorm/*RawSqlResultsToEntityTransformer.*" },
		     { 30, .in = "typeorm/*persistence/*", .is_limit = true } },
	  .why = "TypeORM turns very many rows into entities. A join of several to-many relations "
		 "returns every combination of their rows.",
	  .fix = "Join one to-many relation in each query, and merge the results by id. "
		 "relationLoadStrategy: 'query' splits them too, but is itself slow on a thousand "
		 "children. If there is no join, fetch fewer rows with take.",
	  .code = "await Promise.all([repo.find({ relations: { tags: true } }), repo.find({ "
		  "relations: { posts: true } })])" },
	{ .id = "typeorm-save",
	  .clues = { { 30, .in = "typeorm/*persistence/*" } },
	  .why = "save() loads each entity again and matches it against the others, which grows "
		 "faster than their number.",
	  .fix = "Write many rows with insert() or upsert(), a thousand at a time. They run no "
		 "cascades.",
	  .code = "for (const part of chunk(rows, 1000)) await repository.insert(part)" },
	{ .id = "mikro-orm-flush",
	  .clues = { { 50, .in = "@mikro-orm/core/*#*computeChangeSets" } },
	  .why = "A flush looks for changes in every entity that this EntityManager has loaded.",
	  .fix = "Keep what is only read out of the identity map, fork the EntityManager for each "
		 "request, and call em.clear() between batches.",
	  .code = "em.find(Entity, where, { disableIdentityMap: true })" },

	{ .id = "pg-json",
	  .clues = { { 50, .in = "pg/*#*parseRow",
		       .calling = "builtin#JSON.parse|native#" V8 "*JsonParse*" } },
	  .why = "pg parses each json and jsonb value of a result.",
	  .fix = "Select only the keys that are needed, or cast a value that is only passed on to "
		 "text.",
	  .code = "SELECT body::text FROM ..." },
	{ .id = "sql-driver-rows",
	  .clues = { { 40, .in = "pg-protocol/*#*parseDataRowMessage|pg/"
				 "*#*handleDataRow,*parseRow|mysql2/*commands/query.js#*row" } },
	  .why = "The driver is decoding a great many rows and columns.",
	  .fix = "Fetch less: filter, page and aggregate in SQL, and name the columns in place of "
		 "*. A join of two to-many relations multiplies the rows: load those by separate "
		 "queries.",
	  .code = "SELECT id, name FROM ... WHERE ... LIMIT 100" },

	{ INSERT_MANY, .clues = { { 20, .in = INSERTING } } },
	/* It validates in later ticks, whose stacks look like those of save(). */
	{ INSERT_MANY, .clues = { { 2, .in = INSERTING }, { 30, .in = VALIDATING } } },
	{ .id = "mongoose-save",
	  .clues = { { 30, .in = VALIDATING } },
	  .why = "Saving visits every field and subdocument, to validate it and to find what "
		 "changed.",
	  .fix = "Change a large document with updateOne and $set or $push, not save(). Write many "
		 "new ones with insertMany and lean: true.",
	  .code = "await Model.updateOne({ _id }, { $push: { items: item } })" },
	{ .id = "mongoose-hydration",
	  .clues = { { 35,
		       .in = "mongoose/*#*completeMany,*completeOne,*hydrate,*toJSON,*toObject" } },
	  .why = "Mongoose wraps each result in a document that tracks changes, and copies it "
		 "again "
		 "for JSON.",
	  .fix = "Add lean() to queries whose results are only read, and fetch less with limit() "
		 "and "
		 "select().",
	  .code = "await Model.find(filter).lean()" },
	{ .id = "mongodb-deserialize",
	  .clues = { { 50, .in = "bson/*#*deserializeObject" } },
	  .why = "The MongoDB driver is decoding a large result.",
	  .fix = "Fetch less: ask only for the fields that are used, add a limit, or aggregate in "
		 "the database.",
	  .code = "collection.find(filter, { projection: { name: 1 } })" },

	{ .id = "ioredis-error-stacks",
	  .clues = { { 15, .in = "ioredis/*ommander.*",
		       .calling =
			       "builtin#Error|native#" V8 "Builtin_Error*," V8 "ErrorUtils::*" } },
	  .why = "With showFriendlyErrorStack, ioredis captures a stack trace for every command.",
	  .fix = "Turn that option off in production.",
	  .code = "new Redis({ showFriendlyErrorStack: false })" },
	{ .id = "ioredis-commands",
	  .clues = { { 10, .in = "ioredis/*ommander.*", .calling = "node:net#*write*" } },
	  .why = "ioredis makes a system call for each of very many commands.",
	  .fix = "Send them together: in a pipeline, or as one command such as MGET.",
	  .code = "await redis.pipeline(keys.map((key) => ['get', key])).exec()" },

	{ .id = "aws-client-per-call",
	  .clues = { { 1, .in = AWS_CLIENT },
		     { 20, .in = AWS_CLIENT "|@smithy/core/*/config/*,@smithy/*-provider/*,@smithy/"
					    "shared-ini-file-loader/*" } },
	  .why = "An AWS client is made for each call. Each resolves its configuration and "
		 "credentials anew, and has its own connections.",
	  .fix = "Make each client once, and share it.",
	  .code = "const s3 = new S3Client({ region }); // at the top of the module" },
};

ADVICE_TABLE(database_advice, rows);
