file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.h)
add_library(tunebench_ui STATIC ${sources})
tunebench_unity(tunebench_ui)
set_target_properties(tunebench_ui PROPERTIES AUTOMOC ON)
target_link_libraries(tunebench_ui PUBLIC tunebench_core Qt6::Widgets PRIVATE Qt6::Svg QCustomPlotQt6::QCustomPlotQt6)

file(GLOB icons CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/resources/icons/*.svg")
qt_add_resources(tunebench_ui resources PREFIX / BASE "${PROJECT_SOURCE_DIR}/resources"
                 FILES ${icons} "${PROJECT_SOURCE_DIR}/resources/style.qss")
