/* Routers, WebSockets, translations and images. */
#include "userspace/analysis/advice/row.h"

static const struct advice_row rows[] = {
	{ .id = "express-routes",
	  .clues = { { 45, .in = "express/lib/router/layer.js,router/lib/layer.js#*match" },
		     /* More than this is one pattern that backtracks. */
		     { 88, .in = "regex", .is_limit = true } },
	  .why = "Express tries its routes one by one for each request, and there are very many. "
		 "Often some are added again and again.",
	  .fix = "Add routes and middleware only at start-up. Replace lists of similar routes by "
		 "one "
		 "with a parameter, and group the rest in Routers by prefix.",
	  .code = "app.get('/pages/:id', showPage)" },
	{ .id = "socket-io-encoding",
	  .clues = { { 45, .in = "socket.io/*/socket.js#*emit", .calling = "socket.io-parser/*" } },
	  .why = "socket.emit searches its data for binary parts and turns it into JSON, for each "
		 "socket anew.",
	  .fix = "Send the same data to many through a room, which encodes it once. To one socket, "
		 "send less.",
	  .code = "io.to(room).emit(event, data)" },
	{ .id = "intl-message-format",
	  .clues = { { 12, .in = "intl-messageformat/*#IntlMessageFormat" },
		     { 50, .in = "intl-messageformat/*" } },
	  .why = "Each new IntlMessageFormat parses its message and resolves its locale again.",
	  .fix = "Keep one for each message and locale.",
	  .code = "const message = cache.get(key) ?? createAndCache(key); "
		  "message.format(values);" },
	{ .id = "images-in-javascript",
	  .clues = { { 50, .in = "@jimp/*,jimp/*,jpeg-js/*" } },
	  .why = "Images are being decoded, changed or encoded in JavaScript, on this thread.",
	  .fix = "Use sharp, which does that in native code, in the thread pool.",
	  .code = "await sharp(input).resize(100).jpeg().toBuffer()" },
};

ADVICE_TABLE(web_advice, rows);
