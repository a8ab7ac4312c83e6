/* GraphQL servers and clients. */
#include "userspace/analysis/advice/row.h"

#define VALIDATION "graphql/validation/validate.*"
#define CACHE_CODE "const document = cache.get(source) ?? parseValidateAndCache(source);"

static const struct advice_row rows[] = {
	{ .id = "graphql-resolver-spans",
	  .clues = { { 25, .in = "@opentelemetry/instrumentation-graphql/"
				 "*#*createField*,*createResolverSpan,*endSpan" } },
	  .why = "OpenTelemetry's GraphQL instrumentation makes a span for every field of the "
		 "result.",
	  .fix = "Turn off the spans of resolvers.",
	  .code = "new GraphQLInstrumentation({ ignoreResolveSpans: true })" },

	/* Before validation, since building a schema validates its definition. */
	{ .id = "graphql-schema-building",
	  .clues = { { 50,
		       .in = "graphql/utilities/buildASTSchema.*,graphql/utilities/extendSchema.*,"
			     "graphql/utilities/buildClientSchema.*,graphql/type/validate.*|"
			     "graphql/type/schema.*#GraphQLSchema|"
			     "@graphql-tools/"
			     "*#*makeExecutableSchema,*mergeSchemas,*stitchSchemas,*mapSchema" } },
	  .why = "The time goes to building a GraphQL schema, not to running a query.",
	  .fix = "Build the schema once, at start-up, and keep it. Pass what differs between "
		 "requests in the context.",
	  .code = "const schema = makeExecutableSchema({ typeDefs, resolvers }); // not in the "
		  "handler" },
	{ .id = "graphql-overlapping-fields",
	  .clues = { { 30, .in = "graphql/validation/rules/OverlappingFieldsCanBeMerged*" } },
	  .why = "The time goes to validation of the query, not to the resolvers: "
		 "OverlappingFieldsCanBeMergedRule compares every pair of its fragments and "
		 "repeated "
		 "fields.",
	  .fix = "Cache validated documents by the query's text, or limit the size of a query with "
		 "parse's maxTokens.",
	  .code = CACHE_CODE },
	{ .id = "graphql-validation",
	  .clues = { { 50, .in = VALIDATION ",graphql/language/parser.*" } },
	  .why = "The time goes to parsing and validation of queries, not to the resolvers.",
	  .fix = "Cache validated documents by the query's text, and call execute(). Pass values "
		 "as "
		 "variables, so that the text repeats.",
	  .code = CACHE_CODE },
	{ .id = "graphql-large-result",
	  .clues = { { 50, .self = "graphql/execution/*,graphql/jsutils/*,graphql/type/*" },
		     { 25, .in = "graphql/execution/*#*complete*", .with_callbacks = true } },
	  .why = "The time goes to graphql itself, not to the resolvers: it resolves and checks "
		 "each "
		 "field of a large result.",
	  .fix = "Return fewer objects, by pagination. Give bulk data a JSON scalar type, which is "
		 "passed through whole.",
	  .code = "scalar JSON  type Query { points: JSON }" },

	{ .id = "apollo-client-cache",
	  .clues = { { 45, .in = "@apollo/client/*cache/*" } },
	  .why = "Apollo Client normalises a large result into its cache, and reads it back.",
	  .fix = "Bypass the cache for results that will not be asked for again.",
	  .code = "client.query({ query, fetchPolicy: 'no-cache' })" },
};

ADVICE_TABLE(graphql_advice, rows);
