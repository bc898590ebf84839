# cmake -DINPUT=file -DOUTPUT=file -P embed.cmake writes the input as a C string literal.
file(READ ${INPUT} bytes HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
file(WRITE ${OUTPUT} "\"${bytes}\"\n")
