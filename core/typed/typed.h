/* A value as it is typed or pasted: with spaces, quotes or a byte order mark around it. */
#pragma once

#define TYPED_TEXT_SZ 512

/* `text` lasts to the end of the enclosing expression, unless the struct is kept. */
struct typed_text {
	char text[TYPED_TEXT_SZ];
};

/*
 * Takes off what surrounds the value, and makes plain the spaces and the minus signs that pages and
 * chats use. A text that is too long gives "", which no parser accepts.
 */
struct typed_text typed_clean(const char *text);
/* The same in lower case. */
struct typed_text typed_lower(const char *text);
