#include "go_asm.h"
#include "textflag.h"
#include "../../vector/rows.h"

// FIND puts the i-th frame's sub-interface into X0. R12 gathers bits above 15 if the tag is not dot1q,
// if its entry is empty, or if that has a page for second tags.
#define FIND(i) \
	MOVL    (columns_Start+4*i)(DI)(BX*4), AX \
	MOVBEL  12(R8)(AX*1), AX                  \
	XORL    $0x81000000, AX                   \
	ORL     AX, R12                           \
	ANDL    $0xfff, AX                        \
	MOVL    (R11)(AX*4), AX                   \
	VPINSRW $i, AX, X0, X0                    \
	LEAL    -1(AX), DX                        \
	ORL     DX, AX                            \
	ORL     AX, R12

// UNTAG moves the i-th frame's MACs over its tag.
#define UNTAG(i) \
	MOVL (columns_Start+4*i)(DI)(BX*4), AX \
	MOVQ (R8)(AX*1), DX                    \
	MOVL 8(R8)(AX*1), R13                  \
	MOVQ DX, 4(R8)(AX*1)                   \
	MOVL R13, 12(R8)(AX*1)

// func untagGroups(v *columns, rows []dataplane.Row, left *[vector.Size]dataplane.Row, page *[2 * vlans]entry) int
TEXT ·untagGroups(SB), NOSPLIT, $0-56
	MOVQ v+0(FP), DI
	MOVQ rows_base+8(FP), SI
	MOVQ rows_len+16(FP), CX
	MOVQ left+32(FP), R9
	MOVQ page+40(FP), R11
	MOVQ columns_memory(DI), R8
	XORL R10, R10
	SPLAT(4, X4, Y4)
	SPLAT(14, X5, Y5)

group:
	GROUP(rest, leave)
	VPADDD    columns_Start(DI)(BX*4), Y4, Y1
	VMOVDQU   columns_End(DI)(BX*4), Y2
	VPSUBD    Y1, Y2, Y2
	VPSUBD    Y5, Y2, Y2                      // negative if no whole header would be left
	VMOVMSKPS Y2, R12
	SHLL      $16, R12
	VPXOR     X0, X0, X0
	FIND(0)
	FIND(1)
	FIND(2)
	FIND(3)
	FIND(4)
	FIND(5)
	FIND(6)
	FIND(7)
	SHRL      $16, R12
	JNZ       leave
	UNTAG(0)
	UNTAG(1)
	UNTAG(2)
	UNTAG(3)
	UNTAG(4)
	UNTAG(5)
	UNTAG(6)
	UNTAG(7)
	VMOVDQU   X0, columns_In(DI)(BX*2)
	VMOVDQU   Y1, columns_Start(DI)(BX*4)
	ADVANCE
	JMP       group

	END_GROUPS
	MOVQ R10, ret+48(FP)
	VZEROUPPER
	RET

// TAG does the i-th row as addTags does. It loads the trunk and the edge together.
#define TAG(i) \
	MOVWLZX (columns_Out+2*i)(DI)(BX*2), DX     \
	ANDL    $0xfff, DX                          \
	SHLL    $4, DX                              \
	MOVL    (columns_Start+4*i)(DI)(BX*4), AX   \
	MOVQ    (R8)(AX*1), R13                     \
	MOVL    8(R8)(AX*1), R14                    \
	VMOVQ   encapsulation_tags(R11)(DX*1), X0   \
	VMOVQ   X0, 4(R8)(AX*1)                     \
	SUBL    encapsulation_length(R11)(DX*1), AX \
	MOVQ    R13, (R8)(AX*1)                     \
	MOVL    R14, 8(R8)(AX*1)                    \
	MOVL    AX, (columns_Start+4*i)(DI)(BX*4)   \
	MOVL    encapsulation_trunk(R11)(DX*1), AX  \
	MOVW    AX, (columns_Out+2*i)(DI)(BX*2)     \
	SHRL    $16, AX                             \
	MOVW    AX, (2*i)(R12)(BX*2)

// func tagGroups(v *columns, rows []dataplane.Row, left *[vector.Size]dataplane.Row, all *vector.PerInterface[encapsulation], next *[vector.Size]dataplane.Edge) int
TEXT ·tagGroups(SB), NOSPLIT, $0-64
	MOVQ v+0(FP), DI
	MOVQ rows_base+8(FP), SI
	MOVQ rows_len+16(FP), CX
	MOVQ left+32(FP), R9
	MOVQ all+40(FP), R11
	MOVQ next+48(FP), R12
	MOVQ columns_memory(DI), R8
	XORL R10, R10
	SPLAT(8, X4, Y4)

group:
	GROUP(rest, leave)
	VMOVDQU   columns_Start(DI)(BX*4), Y1
	VPSUBD    columns_Buffer(DI)(BX*4), Y1, Y1
	VPSUBD    Y4, Y1, Y1                       // negative if there is no room
	VMOVMSKPS Y1, AX
	TESTL     AX, AX
	JNZ       leave
	TAG(0)
	TAG(1)
	TAG(2)
	TAG(3)
	TAG(4)
	TAG(5)
	TAG(6)
	TAG(7)
	ADVANCE
	JMP       group

	END_GROUPS
	MOVQ R10, ret+56(FP)
	VZEROUPPER
	RET
