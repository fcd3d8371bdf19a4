if(UT_TEST_ALL OR OP_KERNEL_UT)
    AddOpTestCase(unit_norm "ascend910B1" "-DDTYPE_X=float")
endif()
