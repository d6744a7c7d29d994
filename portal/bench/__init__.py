"""Reading at the microscope: the case that is open at a bench, and the pictures taken there."""
