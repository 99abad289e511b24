#pragma once

#include "core/document/record.h"

// tb::wire::Sizing::load_s and its like, from the declarations in the runner's protocol/messages.py.
#include "message_keys.inc"
