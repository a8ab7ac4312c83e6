/* Parsers and writers of text and files. */
#include "userspace/analysis/advice/row.h"

static const struct advice_row rows[] = {
	{ .id = "split2-long-line",
	  .clues = { { 70, .self = "split2/*#transform" },
		     /* With lines of an ordinary length, decoding and passing them on have a share.
		      */
		     { 7, .in = "node:string_decoder|split2/*#push", .with_callbacks = true,
		       .is_limit = true } },
	  .why = "A line is far longer than the chunks. For each chunk, split2 flattens the "
		 "growing "
		 "string and scans all of it again, which is quadratic. The pattern is harmless.",
	  .fix = "Search only the new chunk, as node:readline does, or bound the line with "
		 "maxLength.",
	  .code = "for await (const line of readline.createInterface({ input })) ..." },

	{ .id = "yaml-parse",
	  .clues = { { 50, .in = "yaml/*#*parseDocument,*parseAllDocuments,parse" } },
	  .why = "The yaml package builds a full document, with comments and positions, before it "
		 "gives values.",
	  .fix = "Parse each text once and keep the result. Where only the values are needed, "
		 "js-yaml "
		 "is faster.",
	  .code = "require('js-yaml').load(text)" },
	{ .id = "js-yaml-references",
	  .clues = { { 40, .in = "js-yaml/*#*inspectNode" } },
	  .why = "To find repeated objects, dump searches a list of all those that it has seen, "
		 "which is quadratic.",
	  .fix = "For data with no cycles, turn references off.",
	  .code = "yaml.dump(data, { noRefs: true })" },
	{ .id = "json5-parse",
	  .clues = { { 50, .in = "json5/*#parse" } },
	  .why = "JSON5 parses in JavaScript, a character at a time.",
	  .fix = "Try JSON.parse first, and keep JSON5 for what people write.",
	  .code = "try { return JSON.parse(text); } catch { return JSON5.parse(text); }" },
	{ .id = "json-bigint",
	  .clues = { { 50, .in = "json-bigint/lib/parse.js" } },
	  .why = "json-bigint parses in JavaScript, a character at a time.",
	  .fix = "Use JSON.parse for texts that have no number of 16 digits, or have such numbers "
		 "sent as strings.",
	  .code = "(/\\d{16}/.test(text) ? JSONbig : JSON).parse(text)" },
	{ .id = "mathjs-evaluate",
	  .clues = { { 50, .in = "mathjs/*#*parseStart,*compile" } },
	  .why = "The time goes to parsing and compiling expressions, not to computing them.",
	  .fix = "Compile each expression once, and pass the values as its scope.",
	  .code = "const formula = math.compile(text); formula.evaluate(scope);" },
	{ .id = "protobuf-parse",
	  .clues = { { 45, .in = "protobufjs/src/parse.js|protobufjs/src/type.js#*setup" } },
	  .why = "The time goes to parsing .proto files and generating their code, not to "
		 "messages.",
	  .fix = "Load the definitions once, at start-up, and keep the types.",
	  .code = "const Order = protobuf.loadSync(file).lookupType('Order'); // not in the "
		  "handler" },

	{ .id = "xlsx-empty-range",
	  .clues = { { 50, .in = "xlsx/*#*sheet_to_json" } },
	  .why = "sheet_to_json visits every cell of the range that the sheet declares. Editors "
		 "often "
		 "declare a million rows, nearly all empty.",
	  .fix = "Check the sheet's !ref, and pass the range that is in use, or read with "
		 "sheetRows. If the rows are real, convert them in a worker thread.",
	  .code = "utils.sheet_to_json(sheet, { range: 'A1:J100' })" },
	{ .id = "exceljs-styles",
	  .clues = { { 35, .in = "exceljs/*#*addStyleModel" } },
	  .why = "ExcelJS turns each distinct style object into XML, even those that are equal.",
	  .fix = "Make each style once, and assign that same object to all its cells.",
	  .code = "cell.style = sharedStyle;" },
	{ .id = "exceljs-merges",
	  .clues = { { 50, .in = "exceljs/*#*mergeCells*", .calling = "exceljs/*under-dash.js" } },
	  .why = "ExcelJS checks each merge against all earlier ones of the sheet, which is "
		 "quadratic.",
	  .fix = "Merge fewer ranges, or split the sheet. To centre text across cells, align it in "
		 "place of merging.",
	  .code = "cell.alignment = { horizontal: 'centerContinuous' };" },
	{ .id = "zlib-in-javascript",
	  .clues = { { 50, .in = "pako/*" } },
	  .called = "pako",
	  .why = "pako is zlib written in JavaScript, and runs on this thread.",
	  .fix = "Use the asynchronous calls of node:zlib, which run in the thread pool.",
	  .code = "await promisify(zlib.gzip)(bytes)" },

	{ .id = "diff-edit-length",
	  .clues = { { 50, .in = "diff/*#*execEditLength" } },
	  .why = "A diff's time grows with the square of the number of differences.",
	  .fix = "Bound it with maxEditLength or timeout, and treat no result as a full "
		 "replacement. "
		 "Compare lines, not words or characters.",
	  .code = "diffLines(before, after, { maxEditLength: 1000 })" },
	{ .id = "user-agent-parsing",
	  .clues = { { 45, .in = "ua-parser-js/*" } },
	  .why = "Each User-Agent is tried against hundreds of patterns, though few distinct ones "
		 "arrive.",
	  .fix = "Keep the results in a bounded cache, by the string.",
	  .code = "const agent = cache.get(text) ?? parseAndCache(text);" },
	{ .id = "tiktoken-encoder",
	  .clues = { { 50, .in = "js-tiktoken/*#*Tiktoken" } },
	  .why = "The time goes to building an encoder from its vocabulary, not to encoding.",
	  .fix = "Call getEncoding or encodingForModel once, and keep the encoder.",
	  .code = "const encoder = getEncoding('o200k_base'); // at the top of the module" },
};

ADVICE_TABLE(parser_advice, rows);
