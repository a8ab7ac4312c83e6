#include "core/mask/mask.h"

#include "core/memory.h"
#include "core/text.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

#define JWT "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.FAKEc2lnbmF0dXJl"
#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

struct example {
	const char *text, *masked; /* NULL: it stays */
};

static void check(enum mask_kind kind, const struct example *examples, size_t cnt)
{
	char room[MASK_TEXT_SZ];
	size_t wrong_cnt = 0;

	for (size_t i = 0; i < cnt; i++) {
		const char *masked = mask_text(kind, examples[i].text, room);

		if (text_equals(masked, examples[i].masked ?: examples[i].text))
			continue;
		print_error("%s\n  became %s\n", examples[i].text, masked);
		wrong_cnt++;
	}
	assert_int_equal(wrong_cnt, 0);
}

static void commands_keep_what_tells_processes_apart(void **state)
{
	static const struct example examples[] = {
		{ "node app.js --db=postgres://app:hunter2@db/x", "node app.js --db=***" },
		{ "/usr/bin/node --max-old-space-size=4096 -r ./otel.js /srv/api/main.js",
		  "/usr/bin/node /srv/api/main.js" },
		{ "node --max-old-space-si", "node" },
		{ "node --enable-source-maps server", "node server" },
		{ "node -e connect('swordfish') x.js", "node -e ***" },
		{ "node --eval=login('swordfish')", "node --eval=***" },
		{ "node app.js swordfish -pswordfish -u root", "node app.js *** -p*** -u ***" },
		{ "node app.js --password -swordfish --pin 1234",
		  "node app.js --password *** --pin ***" },
		{ "node app.js --port 3000 --queue=emails --verbose", NULL },
		{ "node /app/node_modules/.bin/next start -p 3000", NULL },
		{ "node /usr/lib/node_modules/pm2/lib/ProcessContainerFork.js", NULL },
		{ "node node_modules/.bin/tsx src/index.ts", NULL },
		{ "PM2 v5.3.0: God Daemon (/root/.pm2)", NULL },
		{ "next-server (v14.1.0)", NULL },
		{ "npm run start:prod swordfish", "npm run start:prod ***" },
		{ "billing worker-3", NULL },
		{ "billing hunter2 redis://:swordfish@cache", "billing *** redis://***@cache" },
		{ "/opt/bin/shop swordfish", "/opt/bin/shop ***" },
	};

	(void)state;
	check(MASK_COMMAND, examples, ARRAY_SIZE(examples));
}

static void paths_keep_ids_and_slugs(void **state)
{
	static const struct example examples[] = {
		{ "/orders/1234567890123456789/items/42", NULL },
		{ "/blog/10-things-i-learned-in-2024-about-node-18", NULL },
		{ "/api/v2/getUserProfileById", NULL },
		{ "/wiki/%D0%9F%D1%80%D0%B8%D0%B2%D0%B5%D1%82_History_of_the_World", NULL },
		{ "/@alice/logo@2x.png", NULL },
		{ "/auth/oauth2/callback", NULL },
		{ "/tmp/upload-tmp-x1Y2z3/a.csv", NULL },
		{ "/password/reset", NULL },
		{ "/etc/secrets/server2.pem", NULL },
		{ "auth:8080/keys/42", NULL },
		{ "connect ECONNREFUSED 10.0.0.7:5432", NULL },
		{ "/session/" JWT "/me", "/session/***/me" },
		{ "/users/ann.lee+x@example.com/orders", "/users/***/orders" },
		{ "/users/ann%40example.com", "/users/***" },
		{ "/users/ann%2540example%2Ecom", "/users/***" },
		{ "/proxy/https%3A%2F%2Fbob%3Aswordfish%40h%2Fx",
		  "/proxy/https%3A%2F%2F***%40h%2Fx" },
		{ "/cb/access_token%3Dswordfish%26x", "/cb/access_token%3D***%26x" },
		{ "/login%3Fpassword%3Dswordfish", "/login%3F***" },
		{ "/cb/token%253Dswordfish", "/cb/token%253D***" },
		{ "/cards/4111111111111111", "/cards/***" },
		{ "/orders/4111111111111112", NULL },
		{ "CREATE USER a IDENTIFIED BY 'swordfish'", "CREATE USER a IDENTIFIED BY '***'" },
		{ "/verify/493817", "/verify/***" },
		{ "/reset-password/hunter2", "/reset-password/***" },
		{ "/d/3f2a9c1e-77b0-4c1d-9e55-0a1b2c3d4e5f", "/d/***" },
		{ "/d/9f86d081884c7d659a2feaa0c55ad015.pdf", "/d/***.pdf" },
		{ "hooks.slack.com/services/T0FAKE00/B0FAKE00/XXXXXXXXXXXXXXXXXXXXXXXX",
		  "hooks.slack.com/services/***/***/***" },
		{ "api.telegram.org/bot12345:AAHdqTcvCH1vGWJxfSeofSAs0K5PALDsaw/getMe",
		  "api.telegram.org/bot12345:***/getMe" },
		{ "https://app:p@ss/w0rd@db/x", "https://***@db/x" },
		{ "postgres://app:swordf", "postgres://***" },
		{ "app:swordfish@db:5432", "app:***@db:5432" },
		{ "GET https://api.example.com/v1?q=swordfish",
		  "GET https://api.example.com/v1?***" },
		{ "denied: Authorization: Bearer swordfish", "denied: Authorization: ***" },
		{ "UPDATE users SET password = 'sword fish'", "UPDATE users SET password = '***'" },
	};
	static const struct example routes[] = {
		{ "/users/:id/sessions/:id", NULL },
		{ "/verify/hunter2/done", "/verify/:id/done" },
	};

	(void)state;
	check(MASK_DATA, examples, ARRAY_SIZE(examples));
	check(MASK_ROUTE, routes, ARRAY_SIZE(routes));
}

static void scripts_can_still_be_opened(void **state)
{
	static const struct example examples[] = {
		{ "/srv/releases/9f86d081884c7d659a2feaa0c55ad015a3bf4f1b/chunk-Xk29fLq8Zr.js",
		  NULL },
		{ "/app/node_modules/.pnpm/@babel+core@7.24.0_debug@4.3.4/lib/index.js", NULL },
		{ "/app/node_modules/.pnpm/next@15.0.0-rc.canary/npm_install_helper.js", NULL },
		{ "webpack://shop/./src/auth/token.ts", NULL },
		{ "node:internal/crypto/pbkdf2", NULL },
		{ "data:text/javascript,login( 'swordfish' )", "data:text/javascript,***" },
		{ "https://me:swordfish@cdn/a.js?t=swordfish", "https://***@cdn/a.js?***" },
	};

	(void)state;
	check(MASK_NAME, examples, ARRAY_SIZE(examples));
}

static void source_lines_stay_useful(void **state)
{
	static const struct example examples[] = {
		{ "pbkdf2Sync(password, salt, ROUNDS, 64, 'sha512')", NULL },
		{ "const key = readFileSync('/etc/app/config.json', 'utf8');", NULL },
		{ "execSync('sleep 0.3'); // it's slow", NULL },
		{ "rows.map((row) => row.split(',')).join(\"; \")", NULL },
		{ "if (/^['\"]+$/.test(text)) return 'quoted text';", NULL },
		{ "const token = verify(req.headers['x-auth-token'], maxTokens / 2);", NULL },
		{ "log(`took ${format({ ms })} in all`)", NULL },
		{ "pbkdf2Sync('swordfish', 'pepper', 1e6, 64, 'sha512')",
		  "pbkdf2Sync('***', '***', 1e6, 64, 'sha512')" },
		{ "const DB_PASS = env.DB_PASS || \"sword \\\" fish\";",
		  "const DB_PASS = env.DB_PASS || \"***\";" },
		{ "createHmac('sha256', Buffer.from('swordfish'))",
		  "createHmac('sha256', Buffer.from('***'))" },
		{ "get(url, { 'x-api-key': `sword${n}fish` })",
		  "get(url, { 'x-api-key': `***${n}***` })" },
		{ "Buffer.from('admin:swordfish').toString('base64')",
		  "Buffer.from('***').toString('base64')" },
		{ "new Sequelize('shop', 'root', 'swordfish')",
		  "new Sequelize('***', '***', '***')" },
		{ "check('hunter2')", "check('***')" },
		{ "open('postgres://app:swordfish@db/x')", "open('postgres://***@db/x')" },
		{ "execSync('mysql -u root -pswordfish')", "execSync('mysql -u *** -p***')" },
		{ "spawnSync(tool, ['-u', 'root', '-pswordfish'])",
		  "spawnSync(tool, ['-u', '***', '***'])" },
		{ "spin(); // the password is swordfish", "spin(); // ***" },
		{ "if (pin === 493817) spin();", "if (pin === ***) spin();" },
		{ "spin(); const secret = 'swordf", "spin(); const secret = '***" },
		{ "rdfish\",b=spin(\"fast\")", "***\",b=spin(\"fast\")" },
		{ "cmRmaXNo==\",b=spin(\"fast\")", "***\",b=spin(\"fast\")" },
	};
	static const struct example regexes[] = {
		{ "^([a-zA-Z0-9]+)*@\\w+@example\\.com$", NULL },
		{ "token=(\\w+)+$", NULL },
		{ "^(a+)+ann@example\\.com$", "^(a+)***$" },
		{ "(x+)+|sk_live_FAKE0123456789", "(x+)+|***" },
	};

	(void)state;
	check(MASK_SOURCE, examples, ARRAY_SIZE(examples));
	check(MASK_REGEX, regexes, ARRAY_SIZE(regexes));
}

static void secret_ids_become_digests(void **state)
{
	static const struct example plain[] = {
		{ "4bf92f3577b34da6a3ce929d0e0e4736", NULL },
		{ "3f2a9c1e-77b0-4c1d-9e55-0a1b2c3d4e5f", NULL },
		{ "Root=1-67891233-abcdef012345678912345678", NULL },
	};
	char one[MASK_TEXT_SZ], other[MASK_TEXT_SZ];

	(void)state;
	check(MASK_ID, plain, ARRAY_SIZE(plain));
	assert_true(mask_is_digest(mask_text(MASK_ID, JWT, one)));
	assert_string_not_equal(mask_text(MASK_ID, "ann@example.com", other), one);
	assert_string_equal(mask_text(MASK_ID, "ANN@example.com", one), other);
}

/* Chance now and then makes a token of words, the more often the shorter it is. */
static void random_tokens_are_masked(void **state)
{
	static const char *const alphabets[] = { ALPHANUMERIC, ALPHANUMERIC "-_",
						 "0123456789abcdef",
						 "abcdefghijklmnopqrstuvwxyz0123456789" };
	struct seeded random = { 1 };
	char room[MASK_TEXT_SZ];

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(alphabets); i++) {
		for (size_t sz = 20; sz <= 44; sz += 12) {
			size_t kept_cnt = 0;

			for (int round = 0; round < 5000; round++) {
				char path[64] = "/a/";

				for (size_t at = 0; at < sz; at++)
					path[3 + at] = alphabets[i][seeded_below(
						&random, strlen(alphabets[i]))];
				kept_cnt +=
					!text_equals(mask_text(MASK_DATA, path, room), "/a/***");
			}
			assert_in_range(kept_cnt, 0, sz == 20 ? 100 : 5);
		}
	}
}

static void masking_twice_changes_nothing(void **state)
{
	static const char *const scraps[] = {
		"node", " ",  " ",	"-e",	   "--db",     "=",	"'",
		"\"",	"`",  "${",	"}",	   "/",	       "//",	"://",
		":",	"@",  "%40",	"a.com",   "***",      "token", "reset",
		"x.js", "\\", "(",	"hunter2", "data:,",   "?",	"é",
		JWT,	"-",  "Bearer", ",",	   "Zq8xK2mP",
	};
	struct seeded random = { 2 };
	char once[MASK_TEXT_SZ], twice[MASK_TEXT_SZ];

	(void)state;
	for (int round = 0; round < 30000; round++) {
		enum mask_kind kind = seeded_below(&random, MASK_ID + 1);
		char text[2 * MASK_TEXT_SZ] = "", *end = text;

		for (size_t left = round % 500 ? seeded_below(&random, 20) : 2000;
		     left && end < text + sizeof(text) - sizeof(JWT); left--)
			end = stpcpy(end, scraps[seeded_below(&random, ARRAY_SIZE(scraps))]);

		const char *masked = mask_text(kind, text, once);

		assert_string_equal(mask_text(kind, masked, twice), masked);
		assert_null(strstr(masked, " " JWT));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(commands_keep_what_tells_processes_apart),
		cmocka_unit_test(paths_keep_ids_and_slugs),
		cmocka_unit_test(scripts_can_still_be_opened),
		cmocka_unit_test(source_lines_stay_useful),
		cmocka_unit_test(secret_ids_become_digests),
		cmocka_unit_test(random_tokens_are_masked),
		cmocka_unit_test(masking_twice_changes_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
