// Macros for kernels that take a list of rows. Throughout: DI is the vector, R8 the pool's memory,
// SI the next rows and CX how many there are, BX the row or the first of the group in hand, and R9
// and R10 the list of rows left over and its length. R15 is left alone: plugin builds use it.

// GROUP starts on the next eight rows. It jumps to end if there are fewer, and to apart if they
// are not neighbours.
#define GROUP(end, apart) \
	CMPQ    CX, $8    \
	JLT     end       \
	MOVBLZX (SI), BX  \
	MOVBLZX 7(SI), AX \
	SUBL    BX, AX    \
	CMPL    AX, $7    \
	JNE     apart

#define ADVANCE \
	ADDQ $8, SI \
	SUBQ $8, CX

// END_GROUPS ends a loop that starts at the label group. Its label leave adds a group to the rows left
// over, and its label rest the last few rows.
#define END_GROUPS \
leave:                    \
	MOVQ  (SI), AX        \
	MOVQ  AX, (R9)(R10*1) \
	ADDQ  $8, R10         \
	ADVANCE               \
	JMP   group           \
rest:                     \
	TESTQ CX, CX          \
	JZ    done            \
	MOVB  (SI), AX        \
	MOVB  AX, (R9)(R10*1) \
	INCQ  SI              \
	INCQ  R10             \
	DECQ  CX              \
	JMP   rest            \
done:

// EACH_ROW starts a loop at the label row, over single rows of which there is at least one. Its body
// ends in END_ROW, and jumps to the label leave to leave a row over.
#define EACH_ROW \
	ADDQ    CX, SI  \
	NEGQ    CX      \
	PCALIGN $32     \
row:                \
	MOVBLZX (SI)(CX*1), BX

#define END_ROW \
	INCQ CX              \
	JNZ  row             \
	JMP  done            \
leave:                   \
	MOVB BX, (R9)(R10*1) \
	INCQ R10             \
	INCQ CX              \
	JNZ  row             \
done:

#define SPLAT(value, x, y) \
	MOVL         $value, AX \
	VMOVD        AX, x      \
	VPBROADCASTD x, y

// EVERY_BYTE repeats a byte through a 64-bit constant.
#define EVERY_BYTE(b) $((b)*0x0101010101010101)

// TRANSPOSE turns a to d, each four dwords of rows i and i+4, into one dword each of all eight rows,
// or back. It uses t.
#define TRANSPOSE(a, b, c, d, t) \
	VPUNPCKLDQ  b, a, t \
	VPUNPCKHDQ  b, a, a \
	VPUNPCKLDQ  d, c, b \
	VPUNPCKHDQ  d, c, d \
	VPUNPCKLQDQ d, a, c \
	VPUNPCKHQDQ d, a, d \
	VPUNPCKLQDQ b, t, a \
	VPUNPCKHQDQ b, t, b

// PAIR loads 16 bytes from each of two places into the halves of y.
#define PAIR(low, high, x, y) \
	VMOVDQU     low, x \
	VINSERTI128 $1, high, y, y

// UNPAIR stores them.
#define UNPAIR(x, y, low, high) \
	VMOVDQU      x, low \
	VEXTRACTI128 $1, y, high

// UNLESS_ALL jumps unless every dword of y is negative. It uses AX.
#define UNLESS_ALL(y, label) \
	VMOVMSKPS y, AX     \
	CMPL      AX, $0xff \
	JNE       label
