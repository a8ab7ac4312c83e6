#include "userspace/capture/ebpf/requests/http2_landmarks.h"

#include "core/text.h"
#include "symbols/arch/decoder.h"
#include "symbols/v8/objects/wraps.h"
#include "symbols/v8/work/grpc_handler.h"

#define SESSION_METHOD(name) "_ZN4node5http212Http2Session" name
#define ACCESSOR_MAX_SZ 32
/* An object points past its vtable's offset and type information. */
#define VTABLE_HEAD_SZ 16
#define HANDLER_READ_CNT 1000

/* Node exports them all, and so does a shared nghttp2. */
static uint64_t exported(const struct module *module, const char *name)
{
	struct elf_symbol symbol;

	return elf_file_find_exported(module->elf, name, &symbol) ? module->bias + symbol.address
								  : 0;
}

/* Returns whether the build has it. */
static bool add(__u64 *function, const struct module *module, const char *name)
{
	*function = exported(module, name);
	return *function;
}

/* 0 if the function is missing, or does more than that. */
static uint32_t field_of_accessor(const struct module *module, const char *name,
				  int32_t (*decode)(struct machine_code code))
{
	uint8_t code[ACCESSOR_MAX_SZ];
	struct elf_symbol symbol;

	if (!elf_file_find_exported(module->elf, name, &symbol) || symbol.sz > sizeof(code) ||
	    !elf_file_read(module->elf, symbol.address, code, symbol.sz))
		return 0;
	return (uint32_t)decode((struct machine_code){ code, symbol.sz, symbol.address });
}

static uint64_t vtable_of(const struct module *module, const char *name)
{
	uint64_t address = exported(module, name);

	return address ? address + VTABLE_HEAD_SZ : 0;
}

static bool find_in_nghttp2(const struct module *nghttp2, struct http2_layout *out)
{
	out->user_data_at = field_of_accessor(nghttp2, "nghttp2_session_set_user_data",
					      code_word_set_to_second_argument);
	out->next_stream_id_at = field_of_accessor(nghttp2, "nghttp2_session_get_next_stream_id",
						   code_field_returned);
	/* From 1.60 on. Neither form calls the other. */
	add(&out->functions[HTTP2_SUBMIT_REQUEST_2], nghttp2, "nghttp2_submit_request2");
	add(&out->functions[HTTP2_SUBMIT_RESPONSE_2], nghttp2, "nghttp2_submit_response2");
	return out->user_data_at && out->next_stream_id_at &&
	       add(&out->functions[HTTP2_SUBMIT_REQUEST], nghttp2, "nghttp2_submit_request") &&
	       add(&out->functions[HTTP2_SUBMIT_RESPONSE], nghttp2, "nghttp2_submit_response") &&
	       add(&out->functions[HTTP2_SUBMIT_TRAILER], nghttp2, "nghttp2_submit_trailer");
}

static bool find_in_node(const struct module *node, struct http2_layout *out)
{
	out->stream_vtable = vtable_of(node, "_ZTVN4node5http211Http2StreamE");
	out->header_vtable = vtable_of(node, "_ZTVN4node8NgHeaderINS_5http217Http2HeaderTraitsEEE");
	return out->stream_vtable && out->header_vtable &&
	       add(&out->functions[HTTP2_ON_FRAME], node,
		   SESSION_METHOD("14OnFrameReceiveEP15nghttp2_sessionPK13nghttp2_framePv")) &&
	       add(&out->functions[HTTP2_ON_DATA], node,
		   SESSION_METHOD("19OnDataChunkReceivedEP15nghttp2_sessionhiPKhmPv")) &&
	       add(&out->functions[HTTP2_ON_STREAM_CLOSE], node,
		   SESSION_METHOD("13OnStreamCloseEP15nghttp2_sessionijPv")) &&
	       /* Where there is the first, the second is inlined. */
	       (add(&out->functions[HTTP2_CLOSE_SESSION], node,
		    SESSION_METHOD("11FinishCloseEjb")) ||
		add(&out->functions[HTTP2_CLOSE_SESSION], node, SESSION_METHOD("5CloseEjb")));
}

bool http2_landmarks_find(const struct node_process *node, struct http2_layout *out)
{
	*out = (struct http2_layout){ 0 };
	if (!find_in_node(node->node, out))
		return false;

	const struct module *nghttp2 =
		exported(node->node, "nghttp2_submit_trailer")
			? node->node
			: modules_defining(node->modules, "nghttp2_submit_trailer");

	return nghttp2 && find_in_nghttp2(nghttp2, out);
}

bool http2_read_handler(void *loop, uint64_t stream_object, const char *path, bool *is_streaming)
{
	const struct watched_loop *watched = loop;
	const struct process *process = loop_process(watched);
	struct v8_values *values = watched->reader ? v8_values_new(watched->owner->layout, process,
								   &watched->subject.v8)
						   : NULL;

	if (!values)
		return false;
	v8_values_begin(values, HANDLER_READ_CNT);

	struct grpc_handler handler;
	bool is_known =
		v8_grpc_handler_of(values, v8_wrap_owner(values, stream_object), &handler) &&
		text_equals(handler.path, path);

	*is_streaming = is_known && handler.is_streaming;
	v8_values_free(values);
	return is_known;
}
