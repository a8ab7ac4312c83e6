/* Utility libraries and caches. Other packages use these, so most rows check who was called. */
#include "userspace/analysis/advice/row.h"

#define LODASH "lodash/*,lodash-es/*,lodash.*"
#define UTILITIES "lodash,lodash-es,lodash.*,ramda"

static const struct advice_row rows[] = {
	{ .id = "lodash-omit",
	  .clues = { { 50, .in = LODASH "#*baseClone" }, { 3, .in = LODASH "#*customOmitClone" } },
	  .called = UTILITIES,
	  .why = "Given a nested path, omit makes a deep copy of the whole object.",
	  .fix = "Copy only the objects along that path, with rest syntax, or pick what is wanted.",
	  .code = "const { password, ...user } = state.user; return { ...state, user };" },
	{ .id = "deep-clone",
	  .clues = { { 50, .in = LODASH "#*cloneDeep*|ramda/*#*_clone" } },
	  .called = UTILITIES,
	  .why = "A large value is being copied deeply.",
	  .fix = "Copy only the parts that will change, and share the rest.",
	  .code = "const changed = { ...order, customer: { ...order.customer, name } };" },
	{ .id = "pairwise-comparison",
	  .clues = { { 50,
		       .in = LODASH
		       "#*uniqWith,*arrayIncludesWith|ramda/*#*_includes,*_includesWith",
		       .with_callbacks = true } },
	  .called = UTILITIES,
	  .why = "Each item is compared with every other, which is quadratic. uniqWith, unionWith, "
		 "differenceWith and intersectionWith do that, and Ramda's uniq on objects.",
	  .fix = "Compare by a key, with uniqBy, unionBy, differenceBy or intersectionBy, or a "
		 "Set.",
	  .code = "_.uniqBy(items, (item) => item.id)" },
	{ .id = "underscore-sets",
	  .clues = { { 50, .in = "underscore/*#*uniq,*unique,*union,*intersection,*difference,"
				 "*without,*contains,*includes,*include" } },
	  .called = "underscore",
	  .why = "Underscore's contains walks the whole list. Its uniq, union, intersection, "
		 "difference "
		 "and without call that for each item, which is quadratic.",
	  .fix = "Use a Set, built once.",
	  .code = "const unique = [...new Set(ids)];" },
	{ .id = "utility-search",
	  .clues = { { 35, .in = LODASH
			   "#*baseFindIndex,*baseIndexOf,*strictIndexOf|underscore/*#*find,"
			   "*findWhere,*detect|ramda/*/find.js,ramda/*/findIndex.js" } },
	  .called = UTILITIES ",underscore",
	  .why = "find and includes walk the list, so calling them for each item is quadratic.",
	  .fix = "Index the list by that key once, outside the loop.",
	  .code = "const byId = new Map(users.map((user) => [user.id, user])); // then "
		  "byId.get(id)" },

	{ .id = "node-cache-clones",
	  .clues = { { 50, .in = "node-cache/*", .calling = "clone/*" } },
	  .why = "node-cache makes a deep copy of the value on every get and set.",
	  .fix = "Turn that off, and do not change the values that it gives.",
	  .code = "new NodeCache({ useClones: false })" },
	{ .id = "deep-equal-package",
	  .clues = { { 50, .in = "deep-equal/*" } },
	  .called = "deep-equal",
	  .why = "deep-equal tests each object for many built-in types, mostly by catching errors.",
	  .fix = "Use Node's own comparison, which is strict about types.",
	  .code = "util.isDeepStrictEqual(a, b)" },
	{ .id = "object-hash",
	  .clues = { { 50, .in = "object-hash/*" } },
	  .called = "object-hash",
	  .why = "object-hash feeds each key, value and type to the hash separately.",
	  .fix = "Hash the value's JSON, from safe-stable-stringify if the order of keys varies, "
		 "or "
		 "use an id. The hashes will differ from today's.",
	  .code = "crypto.createHash('sha1').update(stringify(value)).digest('hex')" },
	{ .id = "glob-compile",
	  .clues = { { 45, .in = "minimatch/*#Minimatch|picomatch/*#*makeRe" } },
	  .called = "minimatch,micromatch,picomatch",
	  .why = "The time goes to compiling glob patterns, which is done again for each path.",
	  .fix = "Compile each pattern once, with new Minimatch(), micromatch.matcher() or "
		 "picomatch(), and keep it.",
	  .code = "const matcher = new Minimatch(pattern); paths.filter((path) => "
		  "matcher.match(path));" },
};

ADVICE_TABLE(utility_advice, rows);
