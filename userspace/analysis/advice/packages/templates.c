/* Templates, and HTML on the server. */
#include "userspace/analysis/advice/row.h"

#define COMPILING "The time goes to compiling templates, not to rendering them."
#define VIEW_CACHE \
	"Express keeps compiled views only with NODE_ENV=production or its view cache setting."

static const struct advice_row rows[] = {
	{ .id = "handlebars-compile",
	  .clues = { { 45, .in = "handlebars/*#*compileInput" } },
	  .why = COMPILING,
	  .fix = "Call Handlebars.compile once for each template, and keep the "
		 "function. " VIEW_CACHE,
	  .code = "const render = Handlebars.compile(source); // not in the handler" },
	{ .id = "ejs-compile",
	  .clues = { { 45, .in = "ejs/*#*handleCache,*compile" } },
	  .why = COMPILING
	  " Without its cache, EJS reads and compiles each include every time that "
	  "it is used.",
	  .fix = "Pass cache: true with a filename. " VIEW_CACHE,
	  .code = "ejs.render(source, data, { filename, cache: true })" },
	{ .id = "pug-compile",
	  .clues = { { 45, .in = "pug/*#*compileBody" } },
	  .why = COMPILING,
	  .fix = "Pass cache: true, or keep the function that compileFile gives. " VIEW_CACHE,
	  .code = "pug.renderFile(file, { ...data, cache: true })" },
	{ .id = "nunjucks-compile",
	  .clues = { { 45, .in = "nunjucks/*#*_compile" } },
	  .why = COMPILING " noCache, renderString and a new Environment each compile again.",
	  .fix = "Keep one Environment, with noCache off. For a string, keep what nunjucks.compile "
		 "gives.",
	  .code = "const env = nunjucks.configure('views', { noCache: false });" },
	{ .id = "mjml-per-message",
	  .clues = { { 50, .in = "mjml-core/*" } },
	  .why = "MJML is being converted to HTML, which costs far more than filling in a "
		 "template.",
	  .fix = "Convert each template once, with its placeholders, and fill in the HTML for each "
		 "message.",
	  .code = "const render = Handlebars.compile(mjml2html(source).html);" },

	{ .id = "jsdom-window",
	  .clues = { { 45, .in = "jsdom/*#*createWindow,Window" } },
	  .why = "The time goes to making a jsdom window, with all its classes, not to the HTML.",
	  .fix = "Make one window, and parse each text with its DOMParser. Give DOMPurify that one "
		 "window too.",
	  .code = "new window.DOMParser().parseFromString(html, 'text/html')" },
	{ .id = "dompurify-on-jsdom",
	  .clues = { { 50, .in = "dompurify/*", .calling = "jsdom/*" } },
	  .why = "On a server, DOMPurify builds a whole jsdom document for each text.",
	  .fix = "Sanitise once, when the text is stored, or use sanitize-html, which needs no "
		 "DOM. "
		 "Its list of allowed tags differs.",
	  .code = "sanitizeHtml(html, { allowedTags })" },
	{ .id = "cheerio-parse5",
	  .clues = { { 50, .in = "cheerio/*", .calling = "parse5/*parser/*,parse5/*tokenizer/*" } },
	  .why = "Cheerio is parsing with parse5, which follows the HTML standard exactly.",
	  .fix = "Load each page once. Where broken markup need not be mended as a browser would, "
		 "use Cheerio's faster parser, htmlparser2.",
	  .code = "cheerio.load(html, { xml: { xmlMode: false } })" },
	{ .id = "highlight-auto",
	  .clues = { { 50, .in = "highlight.js/*#*highlightAuto" } },
	  .why = "highlightAuto highlights the text in every registered language, to pick the "
		 "best.",
	  .fix = "Name the language, or give highlightAuto a short list of them.",
	  .code = "hljs.highlight(code, { language })" },
};

ADVICE_TABLE(template_advice, rows);
