/* Tokens, passwords and cryptography in JavaScript. */
#include "userspace/analysis/advice/row.h"

static const struct advice_row rows[] = {
	{ .id = "jsonwebtoken-key",
	  .clues = { { 35, .in = "jsonwebtoken/*",
		       .calling = "node:internal/crypto/keys#*createP*Key" } },
	  .why = "jsonwebtoken parses the key on every call, and first tries a secret as a PEM "
		 "key, "
		 "which fails slowly. Its callback form runs on this thread too.",
	  .fix = "Make a KeyObject once, with createSecretKey, createPublicKey or "
		 "createPrivateKey, "
		 "and pass that.",
	  .code = "const key = crypto.createSecretKey(Buffer.from(secret)); jwt.verify(token, "
		  "key);" },
	{ .id = "bcryptjs",
	  .clues = { { 50, .in = "bcryptjs/*" } },
	  .why = "bcryptjs hashes on this thread, in its asynchronous calls too.",
	  .fix = "Use the native bcrypt package, whose asynchronous calls run in the thread pool. "
		 "It "
		 "reads the same hashes.",
	  .code = "await require('bcrypt').compare(password, hash)" },
	{ .id = "crypto-js",
	  .clues = { { 50, .in = "crypto-js/*" } },
	  .why = "crypto-js implements ciphers and hashes in JavaScript.",
	  .fix = "Use node:crypto: createCipheriv, createHash, createHmac, or the asynchronous "
		 "pbkdf2. "
		 "Derive a key once, not for each value.",
	  .code = "crypto.createCipheriv('aes-256-cbc', key, iv)" },
	{ .id = "rsa-in-javascript",
	  .clues = { { 50, .in = "node-forge/lib/jsbn.js,node-rsa/*jsbn.js|node-rsa/*#*modPow" } },
	  .why = "RSA is being computed with big numbers written in JavaScript.",
	  .fix = "Use node:crypto with a KeyObject: sign, verify, privateDecrypt, or the "
		 "asynchronous "
		 "generateKeyPair.",
	  .code = "crypto.sign('sha256', data, privateKey)" },
	{ .id = "zxcvbn-long-password",
	  .clues = { { 50, .in = "zxcvbn/*#*omnimatch,*most_guessable_match_sequence" } },
	  .why = "zxcvbn's time grows much faster than the password's length, which whoever sends "
		 "it "
		 "chooses.",
	  .fix = "Judge only the start of the password.",
	  .code = "zxcvbn(password.slice(0, 64))" },
};

ADVICE_TABLE(auth_advice, rows);
