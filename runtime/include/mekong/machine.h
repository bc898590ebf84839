// How `mekc --info` asks the runtime what a program would find.
#pragma once

/// Calls `tell` for the driver, for each device that the environment selects, and for MPI. What is
/// missing or broken is told too, with the cause.
extern "C" void mekongDescribeMachine(void (*tell)(const char* subject, const char* finding));
