"""What was seen and who said what. It never knows who the patient is."""
