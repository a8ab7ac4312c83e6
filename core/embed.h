/* Files that are built into the binary. The Makefile names them as prerequisites. */
#pragma once

/* Defines `name` as the text of the file, whose path starts at the root of the checkout. */
#define EMBED_TEXT(name, path)                                                      \
	__asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name \
		":\n.incbin \"" path "\"\n.byte 0\n"                                \
		".popsection");                                                     \
	extern const char name[] /* NOLINT(bugprone-macro-parentheses): a declarator */
