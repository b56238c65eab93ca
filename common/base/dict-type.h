/* Gives an a{sv} a C type, so that the compiler checks each key's name and type. One list of fields
 * makes a struct, and the functions that read and write it:
 *
 *     #define GREETING_FIELDS(F) F(TEXT, name, "name") F(VALUE, extra, "extra", "a{ss}")
 *     DICT_TYPE(Greeting, greeting, GREETING_FIELDS)
 *
 *     send(greeting_pack(&(Greeting){.name = "Ana"}));
 *     g_auto(Greeting) greeting = greeting_read(dict);
 *
 * Programs of different versions talk to each other, so the keys are a contract. A reader ignores
 * keys that it does not know, and takes a missing or ill-typed one for empty. */
#pragma once

#include "common/base/cleanup.h"

/* Each kind's member. When it is packed, a NULL is left out and a floating VALUE is consumed. */
typedef const char *DictMemberTEXT;              /* s; "" if it is missing */
typedef const char *DictMemberOPTIONAL_TEXT;     /* s; NULL if it is missing */
typedef const char *DictMemberBYTES;             /* ay that ends with a NUL; "" if it is missing */
typedef const char *const *DictMemberTEXTS;      /* as; no entries if it is missing */
typedef const char *const *DictMemberBYTES_LIST; /* aay; no entries if it is missing */
typedef GVariant *DictMemberVALUE;               /* of the given type; NULL if it is missing */
typedef bool DictMemberFLAG;
typedef gint32 DictMemberINT32;
typedef guint32 DictMemberUINT32;
typedef gint64 DictMemberINT64;
typedef guint64 DictMemberUINT64;
typedef double DictMemberNUMBER;

typedef enum {
    DICT_TEXT,
    DICT_OPTIONAL_TEXT,
    DICT_BYTES,
    DICT_TEXTS,
    DICT_BYTES_LIST,
    DICT_VALUE,
    DICT_FLAG,
    DICT_INT32,
    DICT_UINT32,
    DICT_INT64,
    DICT_UINT64,
    DICT_NUMBER,
} DictKind;

/* A list of them ends with one that has no key. It has no pointer, which every start of a program
 * would have to adjust. */
typedef struct {
    DictKind kind;
    size_t offset;
    char key[32];
    char type[16]; /* of a VALUE */
} DictField;

/* `dict` may be NULL. Gives a reference to it, into which the members point. */
GVariant *dict_type_read(const DictField *fields, GVariant *dict, void *value);
void dict_type_add(const DictField *fields, const void *value, bool is_sparse,
                   GVariantBuilder *builder);
void dict_type_clear(const DictField *fields, void *value);

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and declarators. */

#define DICT_MEMBER(kind, member, ...) DictMember##kind member;
/* The compiler refuses a text that is too long, but not one that only loses its end mark. */
#define DICT_FIELD(kind, member, key, ...)                                                         \
    {DICT_##kind, offsetof(Self, member), key "\0", __VA_ARGS__ "\0"},

/* Only what name_read() gave is cleared. name_pack() gives a floating a{sv}, and name_add() adds
 * the same to a builder of one. name_add_sparse() leaves out switches that are off and numbers that
 * are 0, for a reader that is in a hurry. */
#define DICT_TYPE(Type, name, FIELDS)                                                              \
    typedef struct {                                                                               \
        FIELDS(DICT_MEMBER)                                                                        \
        GVariant *whole;                                                                           \
    } Type;                                                                                        \
    static inline const DictField *name##_fields(void) {                                           \
        typedef Type Self;                                                                         \
        static const DictField fields[] = {FIELDS(DICT_FIELD){0}};                                 \
        return fields;                                                                             \
    }                                                                                              \
    static inline Type name##_read(GVariant *dict) {                                               \
        Type value = {0};                                                                          \
        value.whole = dict_type_read(name##_fields(), dict, &value);                               \
        return value;                                                                              \
    }                                                                                              \
    static inline void name##_add(GVariantBuilder *builder, const Type *value) {                   \
        dict_type_add(name##_fields(), value, false, builder);                                     \
    }                                                                                              \
    static inline void name##_add_sparse(GVariantBuilder *builder, const Type *value) {            \
        dict_type_add(name##_fields(), value, true, builder);                                      \
    }                                                                                              \
    static inline GVariant *name##_pack(const Type *value) {                                       \
        GVariantBuilder builder = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);                  \
        name##_add(&builder, value);                                                               \
        return g_variant_builder_end(&builder);                                                    \
    }                                                                                              \
    static inline void name##_clear(Type *value) {                                                 \
        dict_type_clear(name##_fields(), value);                                                   \
        g_clear_pointer(&value->whole, g_variant_unref);                                           \
    }                                                                                              \
    G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Type, name##_clear)

/* NOLINTEND(bugprone-macro-parentheses) */
