#include "symbols/source_map/urls.h"

#include <ctype.h>
#include <limits.h>
#include <nettle/base64.h>
#include <strings.h>

#include "core/file.h"
#include "core/process/files.h"
#include "core/text.h"

/* How many folders above a map the bundler's own is looked for. */
#define CONTEXT_DEPTH_MAX 8

static const char PACKAGES[] = "/node_modules/";

static bool has_prefix(const char *url, const char *prefix)
{
	return strncasecmp(url, prefix, strlen(prefix)) == 0;
}

static bool has_authority(const char *url)
{
	return text_starts_with(url + strcspn(url, ":/"), "://") || text_starts_with(url, "//");
}

bool url_is_data(const char *url)
{
	return has_prefix(url, "data:");
}

/* Decodes up to the first of `stops`. Invalid escapes and %00 are left as they are. */
static char *percent_decode(const char *text, const char *stops)
{
	size_t sz = strcspn(text, stops);
	char *decoded = must_realloc(NULL, sz + 1, 1), *out = decoded;

	for (size_t i = 0; i < sz; i++) {
		long byte = 0;

		if (text[i] == '%' && isxdigit((unsigned char)text[i + 1]) &&
		    isxdigit((unsigned char)text[i + 2]))
			byte = strtol((char[]){ text[i + 1], text[i + 2], '\0' }, NULL, 16);
		*out++ = (char)(byte ? byte : text[i]);
		i += byte ? 2 : 0;
	}
	*out = '\0';
	return decoded;
}

bool url_is_base64(const char *url)
{
	static const char base64[] = ";base64";
	const char *comma = strchr(url, ',');

	return comma && (size_t)(comma - url) >= strlen(base64) &&
	       has_prefix(comma - strlen(base64), base64);
}

char *url_data(const char *url, size_t *sz)
{
	const char *comma = strchr(url, ',');

	if (!comma)
		return NULL;

	char *bytes = percent_decode(comma + 1, "");
	struct base64_decode_ctx decoder;

	*sz = strlen(bytes);
	if (!url_is_base64(url))
		return bytes;
	/* In place: the output never catches up with the input. */
	base64_decode_init(&decoder);
	if (base64_decode_update(&decoder, sz, (uint8_t *)bytes, *sz, bytes))
		return must_realloc(bytes, *sz + 1, 1);
	free(bytes);
	return NULL;
}

/* Takes an absolute path, and removes "." and ".." from it as a URL does. */
static char *normalize(char *path)
{
	char *out = path;

	for (const char *in = path; *(in += strspn(in, "/"));) {
		size_t sz = strcspn(in, "/");

		if (sz == 2 && text_starts_with(in, "..")) {
			while (out > path && *--out != '/')
				;
		} else if (sz != 1 || *in != '.') {
			*out++ = '/';
			memmove(out, in, sz);
			out += sz;
		}
		in += sz;
	}
	if (out == path)
		out++;
	*out = '\0';
	return path;
}

static size_t folder_sz(const char *path)
{
	return (size_t)(strrchr(path, '/') - path);
}

static char *join(const char *base, size_t base_sz, const char *path)
{
	return normalize(must_format("%.*s/%s", (int)base_sz, base, path));
}

static bool exists(const struct process *process, const char *path)
{
	int fd = process_open_file(process, path);

	file_close(fd);
	return fd >= 0;
}

static char *file_url_path(const char *url)
{
	const char *path = url + strlen("file://");

	if (has_prefix(path, "localhost/"))
		path += strlen("localhost");
	return *path == '/' ? normalize(percent_decode(path, "?#")) : NULL;
}

char *url_script_path(const char *url)
{
	if (has_prefix(url, "file://"))
		return file_url_path(url);
	return *url == '/' ? must_strdup(url) : NULL;
}

/* Some tools write a URL where others write a path, so a file of the very name comes first. */
static char *resolve(const struct process *process, const char *base, const char *url)
{
	if (has_prefix(url, "file://"))
		return file_url_path(url);
	if (has_authority(url) || (*url != '/' && !base))
		return NULL;
	if (*url == '/')
		base = "/";

	char *path = join(base, folder_sz(base), url);

	if (!strpbrk(url, "%?") || exists(process, path))
		return path;
	free(path);

	char *decoded = percent_decode(url, "?");

	path = join(base, folder_sz(base), decoded);
	free(decoded);
	return path;
}

char *url_map_path(const struct process *process, const char *script_path, const char *map_url)
{
	return strlen(map_url) < PATH_MAX ? resolve(process, script_path, map_url) : NULL;
}

/* Skips "name/" or "@scope/name/". */
static const char *skip_package_name(const char *path)
{
	for (int cnt = *path == '@' ? 2 : 1; cnt && strchr(path, '/'); cnt--)
		path = strchr(path, '/') + 1;
	return path;
}

/* The length of the folder of the innermost package, with its slash; 0 if it is in none. */
static size_t package_folder_sz(const char *path)
{
	const char *end = path;

	for (const char *at = path; at && (at = strstr(at, PACKAGES)); at++)
		end = skip_package_name(at + strlen(PACKAGES));
	return (size_t)(end - path);
}

/* From webpack://NAMESPACE/LOADER!./PATH?QUERY to ./PATH. NULL for webpack's own modules. */
static char *webpack_path(const char *source)
{
	const char *path = skip_package_name(strstr(source, "://") + strlen("://"));

	if (strrchr(path, '!'))
		path = strrchr(path, '!') + 1;
	if (*path == '(' && strstr(path, ")/.")) /* a layer */
		path = strstr(path, ")/.") + strlen(")/");
	if (text_starts_with(path, "webpack/") || text_starts_with(path, "external ") ||
	    text_starts_with(path, "ignored|"))
		return NULL;

	bool is_bare =
		*path != '/' && !text_starts_with(path, "./") && !text_starts_with(path, "../");

	return must_format("%s%.*s", is_bare ? "./" : "", (int)strcspn(path, "?"), path);
}

/* From turbopack:///[project]/PATH [LAYER] (KIND) to ./PATH. NULL for Turbopack's own modules. */
static char *turbopack_path(const char *source)
{
	static const char project[] = "[project]/";
	char *decoded = percent_decode(source + strlen("turbopack:"), "?"), *path = NULL;
	const char *start = decoded + strspn(decoded, "/");

	if (text_starts_with(start, project)) {
		const char *layer = strstr(start, " [");

		start += strlen(project);
		path = must_format("./%.*s", (int)(layer ? (size_t)(layer - start) : strlen(start)),
				   start);
	}
	free(decoded);
	return path;
}

/* A build on Windows has left "C:/..." or "file:///C:/...". NULL for anything else. */
static char *drive_path(const char *source)
{
	bool is_url = has_prefix(source, "file:");
	const char *path = is_url ? source + strlen("file:") : source;
	char *decoded = percent_decode(path + strspn(path, "./"), is_url ? "?#" : "");

	if (isalpha((unsigned char)decoded[0]) && text_starts_with(decoded + 1, ":/")) {
		normalize(decoded + strlen("C:"));
		return decoded;
	}
	free(decoded);
	return NULL;
}

/*
 * Takes `path`, which is relative to the folder that the bundler ran in. No map names that folder,
 * but the output is nearly always below it. If the file is not there, the path stays relative.
 */
static char *find_in_build_folder(const struct process *process, const char *map_path, char *path)
{
	size_t floor_sz = package_folder_sz(map_path);
	const char *end = map_path + folder_sz(map_path);

	for (int depth = 0; end && depth < CONTEXT_DEPTH_MAX; depth++) {
		size_t base_sz = (size_t)(end - map_path);

		if (base_sz + 1 < floor_sz)
			break;

		char *candidate = join(map_path, base_sz, path);

		if (exists(process, candidate)) {
			free(path);
			return candidate;
		}
		free(candidate);
		end = memrchr(map_path, '/', base_sz);
	}
	return path;
}

/*
 * Takes `url`. A package's map may name the folder it was built in, or climb out of the package to
 * where its sources were then. Its code is still its own.
 */
static char *keep_in_package(const struct process *process, const char *script_path,
			     const char *source, char *url)
{
	char package[PACKAGE_NAME_SZ];

	if (!script_path || !text_package_of(script_path, package))
		return url;

	bool climbs_out = text_starts_with(source, "../") && !text_package_of(source, package) &&
			  strncmp(url, script_path, package_folder_sz(script_path)) != 0 &&
			  !exists(process, url);

	if (!climbs_out && *url == '/' && text_package_of(url, package))
		return url;

	char *inside = join("", 0, climbs_out ? source : url);
	char *path = join(script_path, package_folder_sz(script_path), inside);

	free(inside);
	free(url);
	return path;
}

static char *plain_source(const struct process *process, const char *map_path, const char *source)
{
	char *path;

	if (has_prefix(source, "webpack://") || has_prefix(source, "webpack-internal://"))
		path = webpack_path(source);
	else if (has_prefix(source, "turbopack://"))
		path = turbopack_path(source);
	else
		return drive_path(source) ?: resolve(process, map_path, source) ?: must_strdup(source);

	char *on_drive = path ? drive_path(path) : NULL;

	if (on_drive) {
		free(path);
		return on_drive;
	}
	return path && *path != '/' && map_path ? find_in_build_folder(process, map_path, path)
						: path;
}

char *url_source(const struct process *process, const char *script_path, const char *map_path,
		 const char *source)
{
	if (!*source || strlen(source) >= PATH_MAX)
		return NULL;

	char *slashed = must_strdup(source);

	for (char *at = slashed; (at = strchr(at, '\\'));)
		*at = '/';

	char *url = plain_source(process, map_path, slashed);

	if (url)
		url = keep_in_package(process, script_path, slashed, url);
	free(slashed);
	return url;
}
