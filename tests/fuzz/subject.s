# The seed of the elf harness. The rules after `hidden` crash libunwind 1.6 if it is given them.
	.macro function name
	.type \name, @function
\name:	.cfi_startproc
	.endm
	.macro end name
	ret
	.cfi_endproc
	.size \name, . - \name
	.endm

	.text
	.globl framed, _ZN2v88internal10JsonParserIhE5ParseEv

	function framed
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	.cfi_remember_state
	call hidden
	pop %rbp
	.cfi_def_cfa %rsp, 8
	nop
	.cfi_restore_state
	end framed

	function _ZN2v88internal10JsonParserIhE5ParseEv
	.cfi_personality 0x1b, hidden
	.cfi_lsda 0x1b, hidden
	.cfi_register %rbp, %rbx
	nop
	.cfi_undefined %rip
	end _ZN2v88internal10JsonParserIhE5ParseEv

	function hidden
	.cfi_signal_frame
	# As in a PLT: rsp + 8 + ((rip & 15) >= 11) * 8
	.cfi_escape 0x0f, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22
	nop
	# As in OpenSSL: *(rsp + 16) + 8, and rbx at rbp - 8
	.cfi_escape 0x0f, 5, 0x77, 16, 0x06, 0x23, 8, 0x10, 3, 2, 0x76, 0x78
	end hidden

	function wild_source
	.cfi_register %rbp, 0x7ffffff0
	end wild_source

	function overflowing_division
	.cfi_escape 0x0f, 12, 0x0e, 0, 0, 0, 0, 0, 0, 0, 0x80, 0x09, 0xff, 0x1b
	end overflowing_division

	function endless
	.cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff
	end endless

	function wild_return_column
	.cfi_return_column 250
	end wild_return_column

	.type no_cfa, @function
no_cfa:	.cfi_startproc simple
	end no_cfa
