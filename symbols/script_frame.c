/* The frame of a place in a script, whichever engine saw it: its path, package and origin. */
#include "symbols/js_site.h"

#include "core/memory.h"
#include "core/text.h"
#include "symbols/regex_shape.h"
#include "symbols/source_map/urls.h"

char *script_shown_url(const char *url)
{
	char *path = url_script_path(url);

	return path ? path : must_strdup(url);
}

const struct frame *script_frame(struct catalog *catalog, const struct js_site *generated,
				 const struct js_site *original)
{
	const struct js_site *site = original ? original : generated;
	char *url = script_shown_url(site->url), package[PACKAGE_NAME_SZ];
	char *generated_url = original ? script_shown_url(generated->url) : NULL;
	struct frame draft = {
		.kind = FRAME_JS,
		.origin = ORIGIN_APP,
		.name = site->name[0] ? site->name : "(anonymous)",
		.url = url[0] ? url : NULL,
		.at = site->at,
		.defined_at = site->defined_at,
		.source_text = site->source_text,
		.generated_url = generated_url,
		.generated_at = original ? generated->at : (struct position){ 0 },
		.is_constructor = generated->is_constructor,
	};

	if (text_package_of(url, package) || (original && text_package_of(generated_url, package)))
		draft.package = package;
	/* Without a file to open, its caller takes the blame, as for a package. */
	if (draft.package || !draft.url)
		draft.origin = ORIGIN_PACKAGE;
	else if (text_starts_with(generated->url, "node:"))
		draft.origin = ORIGIN_RUNTIME;

	const struct frame *frame = catalog_frame(catalog, &draft);

	free(generated_url);
	free(url);
	return frame;
}

const struct frame *script_wasm_frame(struct catalog *catalog, const char *name,
				      const struct frame *caller)
{
	/* As for evaluated code with no place, the application's call takes the blame. */
	bool is_nodes = caller && caller->origin == ORIGIN_RUNTIME;

	return catalog_frame(catalog,
			     &(struct frame){ .kind = FRAME_JS,
					      .origin = is_nodes ? ORIGIN_RUNTIME : ORIGIN_PACKAGE,
					      .name = name,
					      .package = caller ? caller->package : NULL,
					      .generated_url = WASM_URL });
}

const struct frame *script_regex_frame(struct catalog *catalog, const char *pattern)
{
	return catalog_frame(
		catalog, &(struct frame){ .kind = FRAME_NATIVE,
					  .origin = ORIGIN_REGEX,
					  .name = "(regular expression)",
					  .source_text = pattern && pattern[0] ? pattern : NULL });
}

const struct frame *script_regex_shape_frame(struct catalog *catalog, const char *pattern)
{
	char shape[JS_SITE_TEXT_MAX + 1];

	regex_shape(pattern, shape, sizeof(shape));
	return script_regex_frame(catalog, shape);
}
