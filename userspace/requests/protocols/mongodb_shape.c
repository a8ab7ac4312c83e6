/*
 * The keys of a document may be data, so only those of a filter are kept, which name fields. Of a
 * path only the first field is, since the others may be the keys of a map. What is inserted or set
 * is never read.
 */
#include "userspace/requests/protocols/mongodb_shape.h"

#include <ctype.h>
#include <string.h>

#include "core/memory.h"
#include "core/text.h"

#define STRING_LENGTH_SZ 4
#define FIELD_NAME_MAX_SZ 32
#define FILTER_DEPTH_MAX 3

static const struct commands {
	const char *list;
	enum call_role role;
	bool names_collection; /* as its value. That of createUser, say, is data */
	const char *batch; /* the key of its statements, each of which has the filter */
	const char *filter;
} commands[] = {
	{ " find ", ROLE_QUERY, true, NULL, "filter" },
	{ " count distinct findAndModify ", ROLE_QUERY, true, NULL, "query" },
	{ " update ", ROLE_QUERY, true, "updates", "q" },
	{ " delete ", ROLE_QUERY, true, "deletes", "q" },
	{ " insert aggregate mapReduce create drop createIndexes dropIndexes listIndexes "
	  "collStats ",
	  ROLE_QUERY, true, NULL, NULL },
	{ " bulkWrite explain listCollections listDatabases dropDatabase dbStats serverStatus"
	  " createUser updateUser dropUser ",
	  ROLE_QUERY, false, NULL, NULL },
	/* That of a change stream waits, and looks like any other. Only a reply tells them apart.
	 */
	{ " getMore ", ROLE_WAIT, false, NULL, NULL },
	{ " commitTransaction abortTransaction ", ROLE_TRANSACTION, false, NULL, NULL },
	{ " hello isMaster ismaster ping buildInfo saslStart saslContinue authenticate logout"
	  " endSessions killCursors ",
	  ROLE_UPKEEP, false, NULL, NULL },
};

static const char operators[] =
	" $eq $ne $gt $gte $lt $lte $in $nin $all $size $exists $type $regex"
	" $not $mod $elemMatch $near $nearSphere $geoWithin $geoIntersects"
	" $and $or $nor $expr $text $where ";
static const char stages[] =
	" $match $lookup $graphLookup $group $sort $limit $skip $project $unwind $count $facet $set"
	" $addFields $unset $replaceRoot $sample $bucket $sortByCount $unionWith $out $merge "
	"$geoNear"
	" $search $vectorSearch $setWindowFields $changeStream ";

static bool is_among(const char *key, const char *list)
{
	return word_is_among(key, strlen(key), list);
}

static void put_if_among(struct shape *shape, const char *key, const char *list)
{
	shape_put(shape, is_among(key, list) ? key : SHAPE_VALUE);
}

static void put_collection(struct shape *shape, struct bson_field name)
{
	if (name.type != BSON_STRING || name.seen_sz < name.sz || name.sz <= STRING_LENGTH_SZ)
		return;
	shape_put(shape, " ");
	shape_put_name(shape, (const char *)name.value + STRING_LENGTH_SZ,
		       name.sz - STRING_LENGTH_SZ - 1);
}

/* As programmers name fields: "customerId", "_id", "created_at". */
static void put_field(struct shape *shape, const char *path)
{
	size_t sz = strcspn(path, ".");
	bool is_name = sz <= FIELD_NAME_MAX_SZ && ((*path >= 'a' && *path <= 'z') || *path == '_');

	for (size_t i = 0; i < sz; i++)
		is_name &= !(path[i] & 0x80) && (isalpha((unsigned char)path[i]) || path[i] == '_');
	shape_put_part(shape, path, is_name ? sz : 0);
	shape_put(shape, !is_name ? SHAPE_VALUE : path[sz] ? "." SHAPE_VALUE : "");
}

/* Gives the next member, after a comma unless it is the first. */
static struct bson_field next_member(struct shape *shape, struct bson *document, bool *is_first)
{
	struct bson_field field = bson_next(document);

	if (document->is_cut)
		shape_cut(shape);
	if (shape->is_cut)
		return (struct bson_field){ 0 };
	if (field.type && !*is_first)
		shape_put(shape, ", ");
	*is_first = false;
	return field;
}

/* "{$gte: ?, $lt: ?}". Any other value is data, whatever its keys. */
static void put_condition(struct shape *shape, struct bson_field condition)
{
	struct bson members = bson_members(condition), ahead = members;
	struct bson_field field = bson_next(&ahead);

	if (condition.type != BSON_DOCUMENT || !field.type || !is_among(field.key, operators)) {
		shape_put(shape, SHAPE_VALUE);
		return;
	}
	shape_put(shape, "{");
	for (bool is_first = true; (field = next_member(shape, &members, &is_first)).type;) {
		put_if_among(shape, field.key, operators);
		shape_put(shape, ": " SHAPE_VALUE);
	}
	shape_put(shape, "}");
}

/* Takes back the member from `start` on, with its comma, if it repeats the one before. */
static void drop_repeat(struct shape *shape, size_t start)
{
	size_t sz = shape->sz - start, before_sz = sz + strlen(", ");

	if (shape->is_cut || start < before_sz ||
	    memcmp(shape->text + start - before_sz, shape->text + start, sz) != 0)
		return;
	shape->sz -= before_sz;
	shape->text[shape->sz] = '\0';
}

/* The recursion ends at FILTER_DEPTH_MAX. NOLINTNEXTLINE(misc-no-recursion) */
static void put_filter(struct shape *shape, struct bson_field filter, int depth)
{
	struct bson members = bson_members(filter);
	struct bson_field field;

	shape_put(shape, filter.type == BSON_ARRAY ? "[" : "{");
	for (bool is_first = true; (field = next_member(shape, &members, &is_first)).type;) {
		size_t start = shape->sz;
		bool has_filters = filter.type == BSON_ARRAY
					   ? field.type == BSON_DOCUMENT
					   : field.type == BSON_ARRAY &&
						     is_among(field.key, " $and $or $nor ");

		if (filter.type != BSON_ARRAY) {
			if (*field.key == '$')
				put_if_among(shape, field.key, operators);
			else
				put_field(shape, field.key);
			shape_put(shape, ": ");
		}
		if (has_filters && depth < 2 * FILTER_DEPTH_MAX)
			put_filter(shape, field, depth + 1);
		else
			put_condition(shape, field);
		if (filter.type == BSON_ARRAY)
			drop_repeat(shape, start);
	}
	shape_put(shape, filter.type == BSON_ARRAY ? "]" : "}");
}

static void put_pipeline(struct shape *shape, struct bson pipeline)
{
	struct bson_field member;

	shape_put(shape, " [");
	for (bool is_first = true; (member = next_member(shape, &pipeline, &is_first)).type;) {
		struct bson fields = bson_members(member);
		struct bson_field stage = bson_next(&fields);

		put_if_among(shape, stage.type ? stage.key : "", stages);
		if (text_equals(stage.key, "$changeStream"))
			shape->role = ROLE_WAIT;
		if (text_equals(stage.key, "$lookup"))
			put_collection(shape, bson_find(bson_members(stage), "from"));
		if (text_equals(stage.key, "$match")) {
			shape_put(shape, " ");
			put_filter(shape, stage, 0);
		}
	}
	shape_put(shape, "]");
}

static void put_filter_of(struct shape *shape, const struct commands *kind, struct bson command)
{
	if (kind->batch)
		command =
			bson_members(bson_find(bson_members(bson_find(command, kind->batch)), "0"));

	struct bson_field filter = bson_find(command, kind->filter);

	shape->is_vague |= filter.type != BSON_DOCUMENT;
	if (filter.type == BSON_DOCUMENT) {
		shape_put(shape, " ");
		put_filter(shape, filter, 0);
	}
}

static bool is_set(struct bson command, const char *key)
{
	double number;

	return bson_number(bson_find(command, key), &number) && number != 0;
}

void mongodb_shape(struct shape *out, struct bson command)
{
	struct bson_field verb = bson_next(&command);
	const struct commands *kind = NULL;

	for (size_t i = 0; verb.type && !kind && i < ARRAY_SIZE(commands); i++)
		if (is_among(verb.key, commands[i].list))
			kind = &commands[i];
	shape_set(out, kind ? verb.key : "command", kind ? kind->role : ROLE_QUERY, !kind);
	if (!kind)
		return;
	if (kind->names_collection)
		put_collection(out, verb);
	if (kind->filter)
		put_filter_of(out, kind, command);
	if (text_equals(verb.key, "getMore"))
		put_collection(out, bson_find(command, "collection"));
	if (text_equals(verb.key, "aggregate"))
		put_pipeline(out, bson_members(bson_find(command, "pipeline")));
	if (is_set(command, kind->role == ROLE_UPKEEP ? "maxAwaitTimeMS" : "tailable"))
		out->role = ROLE_WAIT;
}
